/* The machines that <elf.h> does not name in glibc 2.28 or in musl. */
#ifndef OBJECT_ELF_MACHINES_H
#define OBJECT_ELF_MACHINES_H

#include <elf.h>

#ifndef EM_IAMCU
#define EM_IAMCU 6
#endif
#ifndef EM_ARCV2
#define EM_ARCV2 195
#endif
#ifndef EM_CSKY
#define EM_CSKY 252
#endif
#ifndef EM_LOONGARCH
#define EM_LOONGARCH 258
#endif

#endif
