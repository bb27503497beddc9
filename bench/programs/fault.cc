// Overflows a buffer at the end of calls that pass through CPython, libstdc++ and libc.
#include <ostream>
#include <search.h>
#include <streambuf>

extern "C" {
void Py_Initialize();
int Py_AddPendingCall(int (*function)(void *), void *argument);
int PyRun_SimpleString(const char *program);
}

static int compare(const void *first, const void *second)
{
    return static_cast<const int *>(first)[1] - *static_cast<const int *>(second);
}

class Index : public std::streambuf
{
    void *root = nullptr;

    int overflow(int character) override
    {
        tsearch(new int(character), &root, compare);
        return character;
    }
};

static int write_to_index(void *)
{
    Index index;
    std::ostream(&index) << 42;
    return 0;
}

int main()
{
    Py_Initialize();
    Py_AddPendingCall(write_to_index, nullptr);
    return PyRun_SimpleString("for _ in range(100): pass");
}
