/* Cuts a stream into pieces that hold whole lines, in constant memory. Its owner reads into it. */
#ifndef CLI_LINE_BUFFER_H
#define CLI_LINE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

enum { LINE_LIMIT = 1 << 20 }; /* in bytes, without the line's ending */

struct piece {
    enum {
        PIECE_LINES,        /* whole lines with their endings, which the last of all may lack */
        PIECE_OF_LONG_LINE, /* part of a line that is over the limit */
        PIECE_PAUSE,        /* no text: more must be read first */
    } kind;
    char *text; /* It lasts until line_buffer_drop_piece. The byte after the last piece is spare. */
    size_t length;
    bool is_last;
};

struct line_buffer {
    char *bytes;
    size_t capacity;
    size_t end;  /* The owner appends here, */
    bool at_end; /* and sets this when the stream has ended. */

    size_t handed_out; /* the length of the last piece */
    size_t searched;   /* how many bytes are known to contain no line ending */
    bool in_long_line;
    bool return_ends_line; /* A CR without an LF ends a line. The first LF clears this. */
};

/* The owner must grow a full buffer, unless its capacity is well over LINE_LIMIT. No piece may be
 * out then. */
struct line_buffer line_buffer_make(size_t capacity);
void line_buffer_grow(struct line_buffer *buffer, size_t capacity);
void line_buffer_free(struct line_buffer *buffer);

/* Makes room by forgetting the last piece. */
void line_buffer_drop_piece(struct line_buffer *buffer);

/* Returns all the whole lines that there are. After the end, it returns empty pieces. */
struct piece line_buffer_next(struct line_buffer *buffer);

/* Returns all that has been read as a piece, though its last line may go on. */
struct piece line_buffer_take_all(struct line_buffer *buffer);

#endif
