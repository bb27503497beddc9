/* What we ask of the compiler beyond C11. */
#ifndef BASE_COMPILER_H
#define BASE_COMPILER_H

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Hot loops keep their state in registers only if none of their operations is a call. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
