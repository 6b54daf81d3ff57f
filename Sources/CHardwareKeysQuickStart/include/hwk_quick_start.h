// Process-wide settings that shorten a run. Only our own programs link this: a library has no right to make them.
#pragma once

/// Call first. `warm_up` runs on a thread of its own, while the program reads its arguments and waits for the TPM.
void hwk_quick_start(void (*warm_up)(void));

/// One of the program's arguments, or NULL just past the last. Swift's CommandLine has none without /proc.
const char *hwk_argument(int index);
