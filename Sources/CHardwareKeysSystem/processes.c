#define _GNU_SOURCE
#include "hwk_system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <unistd.h>

static int arrange_files(posix_spawn_file_actions_t *actions, const int *files, int count) {
    // Going through unused numbers keeps one target from overwriting the source of another.
    int spare = count, error = 0;
    for (int i = 0; i < count; i++)
        if (files[i] >= spare) spare = files[i] + 1;
    for (int i = 0; i < count && !error; i++) error = posix_spawn_file_actions_adddup2(actions, files[i], spare + i);
    for (int i = 0; i < count && !error; i++) error = posix_spawn_file_actions_adddup2(actions, spare + i, i);
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, count);
}

static int arrange_signals(posix_spawnattr_t *attributes, bool own_group) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    int error = posix_spawnattr_setsigmask(attributes, &none);
    if (!error) error = posix_spawnattr_setsigdefault(attributes, &all);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (own_group ? POSIX_SPAWN_SETPGROUP : 0);
    return error ? error : posix_spawnattr_setflags(attributes, flags);
}

pid_t hwk_spawn(char *const *arguments, char *const *environment, const char *folder, const int *files, int count,
                bool own_group) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t child = -1;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = posix_spawnattr_init(&attributes);
        if (!error) {
            error = arrange_files(&actions, files, count);
            if (!error && folder) error = posix_spawn_file_actions_addchdir_np(&actions, folder);
            if (!error) error = arrange_signals(&attributes, own_group);
            if (!error) error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, environment);
            posix_spawnattr_destroy(&attributes);
        }
        posix_spawn_file_actions_destroy(&actions);
    }
    errno = error;
    return error ? -1 : child;
}

// PR_SET_PDEATHSIG would fire when the spawning thread ends, not the process.
int hwk_terminate_on_close(int pipe, pid_t child) {
    return fcntl(pipe, F_SETOWN, child) < 0 || fcntl(pipe, F_SETSIG, SIGTERM) < 0 ? -1 : fcntl(pipe, F_SETFL, O_ASYNC);
}

int hwk_forbid_inspection(void) { return prctl(PR_SET_DUMPABLE, 0); }

static void close_all_but(int lifeline, const int *files, int count) {
    int highest = lifeline;
    for (int i = 0; i < count; i++)
        if (files[i] > highest) highest = files[i];
    for (int file = 0; file < highest; file++) {
        bool is_kept = file == lifeline;
        for (int i = 0; i < count; i++) is_kept = is_kept || file == files[i];
        if (!is_kept) close(file);
    }
    close_range((unsigned)highest + 1, ~0U, 0);
}

int hwk_keep_open_past_exit(const int *files, int count) {
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0) return -1;
    pid_t child = _Fork();  // Runs none of the program's fork handlers.
    if (child != 0) return child < 0 ? -1 : 0;
    close(lifeline[1]);
    close_all_but(lifeline[0], files, count);
    char unused;
    while (read(lifeline[0], &unused, 1) < 0 && errno == EINTR) continue;
    _exit(0);
}
