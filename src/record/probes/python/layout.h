/* Where a release of CPython keeps what a stack is made of. Numbers are offsets in bytes. */
#pragma once

#include <stdint.h>

enum python_style {
    PYTHON_3_9,  /* a frame object for each call of the loop, and nothing on the C stack */
    PYTHON_3_10, /* the same, and each call of the loop links a record on the C stack */
    PYTHON_3_11, /* a call of the loop runs many frames, of which the first has a flag */
    PYTHON_3_12, /* each call of the loop puts a frame of its own, on the C stack, before those */
};

struct python_layout {
    enum python_style style;
    uint16_t finalizing; /* in the runtime; 0 if the runtime publishes it */
    struct {
        uint16_t id;
        uint16_t frame; /* 0 if it is in the loop's record */
        uint16_t loop;  /* 0 if the loop has no record */
    } thread;
    struct {
        uint16_t frame;
        uint16_t previous;
    } loop;
    struct {
        uint16_t code;
        uint16_t previous;
        uint16_t instruction; /* an index before 3.11, and then a pointer */
        uint16_t is_entry;
        uint16_t owner;
        uint16_t locals;
        uint16_t size; /* of the part that is read, like the code's */
    } frame;
    struct {
        uint16_t first_line;
        uint16_t file;
        uint16_t name;
        uint16_t lines;
        uint16_t first_traceable;
        uint16_t version; /* differs for each object; 0 before 3.12 */
        uint16_t size;    /* from 3.11 on, the instructions follow */
    } code;
    struct {
        uint16_t ascii_size; /* of the header, for each of the two sorts */
        uint16_t wide_size;
    } string;
};
