/* The statuses with which a shell says that it could not run a program. */
#pragma once

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127
