/* Writes text into XML, so that it stays text. What XML cannot hold becomes U+FFFD. */
#pragma once

#include <stdio.h>

void xml_text(FILE *out, const char *text);

/* Writes a space first. */
void xml_attribute(FILE *out, const char *name, const char *value);
