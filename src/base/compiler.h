/* What we ask of the compiler beyond C11. */
#ifndef BASE_COMPILER_H
#define BASE_COMPILER_H

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Hot loops keep their state in registers only if none of their operations is a call. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__ ||                                 \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define CHECKS_FOR_LEAKS 1
#else
#define CHECKS_FOR_LEAKS 0
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
