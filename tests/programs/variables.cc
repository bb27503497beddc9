// Variables in each kind of C++ scope.
namespace disk
{
int depth = 1; // @depth

struct Queue {
    static int count; // @member
    virtual int run();
};
int Queue::count = 2; // @count

template <class T> struct Pool {
    static inline volatile T spare = 3; // @spare
};

inline int next()
{
    static volatile int inlined = 4; // @inlined
    return inlined;
}

int Queue::run()
{
    struct Local {
        static int get()
        {
            static volatile int nested = 5; // @nested
            return nested;
        }
    };
    return Local::get() + next() + Pool<int>::spare;
}
} // namespace disk

int main()
{
    return disk::Queue().run();
}
