/* Variables of each kind of storage and of type. */
struct point {
    short x, y;
};
typedef const struct point *const corner;

int limit = 5;                    /* @limit */
long long table[3][4] = {{1, 2}}; /* @table */
static volatile int hits;         /* @hits */
const char banner[] = "fast";     /* @banner */
corner corners[2] = {0};          /* @corners */

int main(void)
{
    static volatile int calls = 9; /* @calls */
    return ++calls + ++hits + (int)table[1][limit & 3] + banner[limit & 1] + !corners[limit & 1];
}
