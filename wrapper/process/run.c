#include "wrapper/process/run.h"

#include "cache/util/clock.h"
#include "wrapper/process/monitor.h"
#include "wrapper/process/process.h"
#include "wrapper/process/signals.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

/* Text is held back this long, so that an attempt can be run again with nothing shown. Meanwhile
 * the step is looked at every LOOK_MS, since one that has gone to sleep may be waiting for an
 * answer. */
enum { HOLD_MS = 500, LONG_HOLD_MS = 2000, LOOK_MS = 40, LOOKS_ASLEEP = 3 };
/* A compiler that has begun to report its crash is about to end, and the report is to be hidden. */
enum { CRASH_HOLD_MS = 6000 };
enum { PIECE_SIZE = 64 * 1024 };

int run_exec(struct arena *arena, const struct launch *launch) {
    if (launch->stdin_fd >= 0 && lseek(launch->stdin_fd, 0, SEEK_SET) == 0)
        dup2(launch->stdin_fd, STDIN_FILENO);
    putenv((char *)launch->variable);
    if (launch->tuning == TUNING_MEMORY)
        tuning_set_variable(arena);
    for (char **variable = environ; launch->fixed && *variable; variable++)
        *variable = (char *)fixed_variable(arena, launch->fixed, *variable);
    signals_restore();
    /* The path has a slash, so this searches nothing; but it runs a script with no #! line. */
    execvp(to_fixed(arena, launch->fixed, launch->path), strvec_array(arena, launch->argv));
    return errno;
}

struct waiting {
    const struct launch *launch;
    pid_t monitor;
    int signals, report_fd;
    int interrupted_by;
    struct buffer message;
    bool is_cut;                    /* There was no memory for the rest of the message. */
    uint64_t held_since, last_look; /* The first is 0 while no text is held. */
    int looks_asleep;
    bool is_crashing;
    struct throttled throttled;
};

/* NULL if memory has run out. The call must not start again for that while its program runs. */
static char *try_reserve(struct buffer *buffer, size_t size) {
    jmp_buf exhausted, *outer = buffer->arena->on_exhaustion;
    char *volatile room = NULL;
    buffer->arena->on_exhaustion = &exhausted;
    if (!setjmp(exhausted))
        room = buffer_reserve(buffer, size);
    buffer->arena->on_exhaustion = outer;
    return room;
}

static void read_report(struct waiting *waiting) {
    struct buffer *message = &waiting->message;
    char dropped[4096];
    if (!waiting->is_cut && message->capacity - message->size <= 1)
        waiting->is_cut = !try_reserve(message, PIECE_SIZE);
    ssize_t size = waiting->is_cut ? read(waiting->report_fd, dropped, sizeof dropped)
                                   : read(waiting->report_fd, message->data + message->size,
                                          message->capacity - message->size - 1);
    if (size > 0)
        message->size += waiting->is_cut ? 0 : (size_t)size;
    else if (size == 0 || errno != EINTR)
        close_fd(&waiting->report_fd);
}

/* What follows the monitor's first byte. */
static struct bytes report_bytes(const struct waiting *waiting) {
    const struct buffer *message = &waiting->message;
    return message->size ? (struct bytes){message->data + 1, message->size - 1} : bytes_of("");
}

/* How the program ended, from the structure at the start of the message. Outputs with fixed names
 * in them are of no use without the recording, and such a step may run again. */
static bool decode_ending(const struct waiting *waiting, struct report *report) {
    if (waiting->launch->fixed)
        return false;
    struct reader reader = reader_of(report_bytes(waiting));
    struct bytes head = get_bytes(&reader);
    if (head.size != sizeof *report)
        return false;
    memcpy(report, head.data, head.size);
    report->recording = (struct recording){0};
    report->observations.mentions = (struct bytes){0};
    report->bypass = (struct bypass){REASON_NO_RESOURCES, NULL};
    return true;
}

static bool decode(struct arena *arena, const struct waiting *waiting, struct report *report) {
    jmp_buf exhausted, *outer = arena->on_exhaustion;
    volatile bool is_reported = false;
    arena->on_exhaustion = &exhausted;
    if (setjmp(exhausted))
        is_reported = decode_ending(waiting, report);
    else
        is_reported = waiting->is_cut ? decode_ending(waiting, report)
                                      : report_decode(arena, report_bytes(waiting), report);
    arena->on_exhaustion = outer;
    return is_reported;
}

static void pass_signals_on(struct waiting *waiting) {
    bool from_parent;
    for (int number; (number = signals_next(&from_parent));) {
        if (number == SIGCHLD || number == SIGNAL_TO_GIVE_WAY)
            continue;
        waiting->interrupted_by = number;
        if (waiting->report_fd >= 0)
            kill(waiting->monitor, number);
        throttle_release(&waiting->throttled);
    }
}

static bool has_gone_to_sleep(struct waiting *waiting, uint64_t now) {
    if (now - waiting->last_look >= LOOK_MS) {
        struct usage usage = process_usage();
        waiting->last_look = now;
        waiting->looks_asleep = usage.is_known && !usage.any_active && !usage.any_stopped
                                    ? waiting->looks_asleep + 1
                                    : 0;
    }
    return waiting->looks_asleep >= LOOKS_ASLEEP;
}

static bool reports_crash(const struct launch *launch) {
    enum { TAIL_SIZE = 64 << 10 };
    const struct capture *capture = launch->capture;
    const struct channel *channel = &capture->channels[STREAM_ERR];
    struct arena arena = {.on_exhaustion = capture->arena->on_exhaustion};
    uint64_t start = channel->size > TAIL_SIZE ? channel->size - TAIL_SIZE : 0;
    char *text = arena_alloc(&arena, TAIL_SIZE + 1);
    size_t size = 0;
    bool does = channel->size && read_at(channel->copy, text, TAIL_SIZE, start, &size) &&
                launch->is_crash_report(&arena, (struct bytes){text, size});
    arena_release(&arena);
    return does;
}

static bool is_due(struct waiting *waiting, uint64_t now) {
    const struct launch *launch = waiting->launch;
    uint64_t age = now - waiting->held_since;
    if (launch->prompts || (waiting->message.size && *waiting->message.data == MONITOR_PROMPTS))
        return true;
    if (waiting->message.size && *waiting->message.data == MONITOR_REPORTS)
        return false;
    if (waiting->is_crashing)
        return age >= CRASH_HOLD_MS;
    /* The program is probably about to end. */
    const struct channel *channels = launch->capture->channels;
    bool is_over = channels[STREAM_OUT].reader < 0 && channels[STREAM_ERR].reader < 0;
    if (age < (launch->is_crash_report || is_over ? LONG_HOLD_MS : HOLD_MS) &&
        !has_gone_to_sleep(waiting, now))
        return false;
    waiting->is_crashing = launch->is_crash_report && reports_crash(launch);
    return !waiting->is_crashing;
}

static void forward_if_due(struct waiting *waiting, uint64_t now) {
    struct capture *capture = waiting->launch->capture;
    if (!capture_is_holding(capture) || waiting->throttled.has_asked)
        return;
    if (!waiting->held_since) {
        waiting->held_since = waiting->last_look = now;
        waiting->looks_asleep = 0;
    }
    if (is_due(waiting, now)) {
        capture_forward(capture);
        waiting->held_since = 0;
        waiting->is_crashing = false;
    }
}

static int patience_ms(const struct waiting *waiting, uint64_t last_tick) {
    const struct throttle *throttle = waiting->launch->throttle;
    int most = waiting->held_since ? LOOK_MS : SINGLE_FLIGHT_HEARTBEAT_MS;
    if (!waiting->throttled.throttle)
        return waiting->held_since || waiting->launch->flight ? most : -1;
    uint64_t due = last_tick + throttle->tick_ms, now = clock_steady_ms();
    return due > now ? (int)MIN(due - now, (uint64_t)most) : 0;
}

/* A second run's text is shown from where the first one's stopped, which is right only if both
 * print the same, as a known compiler does. Any byte from the monitor rules a second run out. */
static enum repetition repetition_of(const struct waiting *waiting) {
    const struct launch *launch = waiting->launch;
    const struct capture *capture = launch->capture;
    if (!capture || capture->incomplete || capture->channels[STREAM_OUT].forwarded ||
        launch->prompts || waiting->message.size)
        return REPEAT_UNSAFE;
    if (!launch->interceptor)
        return REPEAT_UNOBSERVED;
    return launch->interceptor->can_restart || !capture->channels[STREAM_ERR].forwarded
               ? REPEAT_SAFE
               : REPEAT_UNSAFE;
}

static void await_report(struct waiting *waiting) {
    const struct launch *launch = waiting->launch;
    struct capture *capture = launch->capture;
    struct race *race = launch->race;
    uint64_t last_heartbeat = clock_steady_ms(), last_tick = last_heartbeat;
    while (waiting->report_fd >= 0) {
        struct pollfd fds[] = {{capture ? capture->channels[STREAM_OUT].reader : -1, POLLIN, 0},
                               {capture ? capture->channels[STREAM_ERR].reader : -1, POLLIN, 0},
                               {waiting->report_fd, POLLIN, 0},
                               {waiting->signals, POLLIN, 0},
                               {race ? race->fd : -1, POLLIN, 0}};
        poll(fds, COUNT(fds), patience_ms(waiting, last_tick));
        for (int stream = 0; capture && stream < STREAM_COUNT; stream++)
            if (fds[stream].revents)
                capture_read(capture, stream);
        if (fds[STREAM_COUNT].revents)
            read_report(waiting);
        if (fds[STREAM_COUNT + 1].revents)
            pass_signals_on(waiting);
        if (race && fds[STREAM_COUNT + 2].revents && waiting->report_fd >= 0) {
            race->on_readable(race);
            if (race->has_won)
                return;
        }
        uint64_t now = clock_steady_ms();
        if (capture && waiting->report_fd >= 0)
            forward_if_due(waiting, now);
        if (launch->throttle && waiting->report_fd >= 0 &&
            now - last_tick >= launch->throttle->tick_ms) {
            last_tick = now;
            throttle_tick(&waiting->throttled, repetition_of(waiting));
        }
        if (launch->flight && now - last_heartbeat >= SINGLE_FLIGHT_HEARTBEAT_MS) {
            last_heartbeat = now;
            if (waiting->throttled.order != RUN_ON || !process_any_stopped())
                single_flight_heartbeat(launch->flight);
        }
    }
}

static void drain(struct capture *capture, bool has_survivors) {
    /* A survivor might never stop printing. What the program itself left fits in fewer reads. */
    enum { READS_FOR_A_FULL_CHANNEL = 64 };
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        for (int reads = 0; capture_read(capture, stream);)
            if (has_survivors && ++reads == READS_FOR_A_FULL_CHANNEL)
                break;
}

static pid_t start_monitor(const struct launch *launch, struct waiting *waiting) {
    int ends[2];
    if ((launch->capture && !capture_open(launch->capture)) ||
        (waiting->signals = signals_catch()) < 0 || !make_pipe(ends))
        return -1;
    /* Until the monitor has a pipe of its own, a signal to it would land in ours. */
    signals_defer();
    pid_t monitor = fork();
    if (monitor == 0) {
        close(ends[0]);
        monitor_main(launch, ends[1]);
    }
    signals_resume();
    close(ends[1]);
    waiting->report_fd = ends[0];
    return monitor;
}

static void run_once(struct arena *arena, const struct launch *launch, int interrupted_by,
                     struct report *report) {
    struct waiting waiting = {.launch = launch, .report_fd = -1, .message.arena = arena};
    buffer_reserve(&waiting.message, PIECE_SIZE);
    waiting.interrupted_by = interrupted_by;
    waiting.monitor = waiting.interrupted_by ? -1 : start_monitor(launch, &waiting);
    if (launch->capture) {
        capture_close_writers(launch->capture);
        launch->capture->is_running = true;
    }
    waiting.throttled = (struct throttled){launch->throttle, .monitor = waiting.monitor};
    if (waiting.monitor > 0)
        await_report(&waiting);
    throttle_release(&waiting.throttled);
    close_fd(&waiting.report_fd);
    bool is_reported = decode(arena, &waiting, report);
    int status = 0;
    if (!is_reported)
        *report = (struct report){.ending = ENDING_NO_RESOURCES};
    report->duration_us -= MIN(report->duration_us, waiting.throttled.paused_us);
    if (waiting.monitor > 0 && !report->has_survivors)
        while (waitpid(waiting.monitor, &status, 0) < 0 && errno == EINTR)
            ;
    /* A filter has forbidden the monitor a call, which it first makes before the program starts. */
    if (!is_reported && launch->interceptor && WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        report->ending = ENDING_NO_OBSERVER;
    /* The monitor was killed, so no one knows how far the program got. */
    else if (!is_reported && WIFSIGNALED(status) &&
             !(launch->interceptor && launch->interceptor->can_restart))
        *report = (struct report){.wait_status = WTERMSIG(status),
                                  .observations = {.had_side_effect = true, .reads_input = true},
                                  .bypass = {REASON_CRASH, NULL}};
    if (launch->capture) {
        launch->capture->is_running = false;
        drain(launch->capture, report->has_survivors);
        /* After a signal no other attempt follows, and a second one would end the wrapper. */
        if (report->ending == ENDING_GAVE_WAY)
            capture_release(launch->capture);
        else if (waiting.interrupted_by || report->interrupted_by)
            capture_forward(launch->capture);
        flusher_dismiss(&launch->capture->flusher);
    }
    signals_stop_catching();
    pass_signals_on(&waiting);

    /* A signal that came too early or too late for the program still ends the call. */
    bool unheard = waiting.interrupted_by && !report->interrupted_by;
    if (unheard || (report->interrupted_by && (report->ending || report->observations.rerun))) {
        int number = unheard ? waiting.interrupted_by : report->interrupted_by;
        *report = (struct report){.wait_status = number,
                                  .interrupted_by = number,
                                  .has_survivors = report->has_survivors,
                                  .bypass = {REASON_INTERRUPTED, NULL}};
    }
    report->was_intercepted = launch->interceptor;
    if (launch->capture) {
        if (report->has_survivors)
            capture_hand_over(launch->capture);
        capture_close_channels(launch->capture);
    }
}

void run_program(struct arena *arena, const struct launch *launch, struct report *report) {
    run_once(arena, launch, launch->interrupted_by, report);
    while (report->ending == ENDING_GAVE_WAY)
        run_once(arena, launch, launch->throttle->await_turn(launch->throttle), report);
}
