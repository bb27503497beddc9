#include "cli/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

static bool wait_for_input(int descriptor, int timeout)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout) > 0;
}

bool descriptor_is_readable(int descriptor)
{
    return wait_for_input(descriptor, 0);
}

ssize_t descriptor_read(int descriptor, void *buffer, size_t size)
{
    for (;;) {
        ssize_t length = read(descriptor, buffer, size);
        if (length >= 0 || errno == EBADF)
            return MAX(length, 0);
        if (errno == EAGAIN)
            wait_for_input(descriptor, -1);
        else if (errno != EINTR)
            return -1;
    }
}
