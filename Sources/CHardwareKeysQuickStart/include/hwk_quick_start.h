// Process-wide settings that shorten a run. Only our own programs link this: a library has no right to make them.
#pragma once

/// Call first.
void hwk_quick_start(void);
