#include "wrapper/cli/archive/moment.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/family.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

static const char digits[] = "0123456789";

/* Moves past a fraction such as ".25", if there is one. */
static double take_fraction(const char **at) {
    double fraction = 0, place = 1;
    if ((**at == '.' || **at == ',') && isdigit((unsigned char)(*at)[1]))
        for (++*at; isdigit((unsigned char)**at); ++*at)
            fraction += (**at - '0') * (place /= 10);
    return fraction;
}

/* Moves past the unit. 0 if there is none. */
static double take_unit_ms(const char **at) {
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{"s sec secs second seconds", 1},
                 {"m min mins minute minutes", 60},
                 {"h hr hrs hour hours", 3600},
                 {"d day days", 86400},
                 {"w week weeks", 604800}};
    char name[16] = "";
    for (size_t i = 0; i + 1 < sizeof name && isalpha((unsigned char)**at); i++)
        name[i] = *(*at)++;
    for (size_t i = 0; *name && i < COUNT(units); i++)
        if (matches_any(name, units[i].names))
            return 1000 * units[i].seconds;
    return 0;
}

static bool parse_duration(const char *at, uint64_t now_ms, uint64_t *moment_ms) {
    double sum_ms = 0;
    do {
        char *end;
        if (!isdigit((unsigned char)*at))
            return false;
        double amount = (double)strtoull(at, &end, 10);
        at = end;
        amount += take_fraction(&at);
        at += strspn(at, " ");
        double unit_ms = take_unit_ms(&at);
        if (!unit_ms)
            return false;
        sum_ms += amount * unit_ms;
        at += strspn(at, " ");
    } while (*at && strcmp(at, "ago") != 0);
    *moment_ms = sum_ms < (double)now_ms ? now_ms - (uint64_t)sum_ms : 0;
    return true;
}

/* A shorter number is more likely a duration with no unit, or a date with no dashes. */
static bool parse_count(const char *at, uint64_t *moment_ms) {
    bool is_marked = *at == '@';
    at += is_marked;
    size_t length = strspn(at, digits);
    uint64_t count = strtoull(at, NULL, 10);
    at += length;
    double fraction = take_fraction(&at);
    if (*at || !length)
        return false;
    if (length == 13 || length == 16 || length == 19)
        *moment_ms = count / (length == 13 ? 1 : length == 16 ? 1000 : 1000 * 1000);
    else if (length == 10 || (length < 10 && (is_marked || !count)))
        *moment_ms = 1000 * count + (uint64_t)(1000 * fraction);
    else
        return false;
    return true;
}

/* Moves past two digits, if they are there. */
static long take_pair(const char **at) {
    if (strspn(*at, digits) < 2)
        return 0;
    *at += 2;
    return 10L * ((*at)[-2] - '0') + ((*at)[-1] - '0');
}

/* Moves past the zone, and returns its offset. strptime's %z differs between C libraries. */
static long take_zone_seconds(const char **at, bool *is_local) {
    *at += strspn(*at, " ");
    *is_local = false;
    if ((**at == '+' || **at == '-') && strspn(*at + 1, digits) >= 2) {
        long sign = *(*at)++ == '-' ? -1 : 1, hours = take_pair(at);
        *at += **at == ':';
        return sign * (3600 * hours + 60 * take_pair(at));
    }
    tzset();
    const char *const names[] = {"Z", "UTC", "GMT", tzname[0], tzname[1], ""};
    size_t i = 0;
    while (!after_prefix(*at, names[i]))
        i++;
    *at += strlen(names[i]);
    *is_local = i > 2;
    return 0;
}

static bool parse_date(const char *text, const char *format, uint64_t *moment_ms) {
    struct tm parts = {.tm_isdst = -1};
    const char *at = strptime(text, format, &parts);
    bool is_local;
    if (!at)
        return false;
    double fraction = take_fraction(&at);
    long offset = take_zone_seconds(&at, &is_local);
    if (!strchr(format, 'Y'))
        at = strptime(at, " %Y", &parts);
    int day = parts.tm_mday, year = parts.tm_year;
    time_t seconds = is_local ? mktime(&parts) : timegm(&parts) - offset;
    *moment_ms = seconds < 0 ? 0 : 1000 * (uint64_t)seconds + (uint64_t)(1000 * fraction);
    return at && !*at && parts.tm_mday == day && year >= 70;
}

bool moment_parse(const char *text, uint64_t now_ms, uint64_t *moment_ms) {
    FOR_STRINGS (format,
                 STRINGS("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                         "%Y-%m-%d %H:%M", "%Y-%m-%d", "%Y%m%dT%H%M%S", "%a, %d %b %Y %H:%M:%S",
                         "%a %b %d %H:%M:%S", "%a %b %d %I:%M:%S %p"))
        if (parse_date(text, format, moment_ms))
            return true;
    return parse_count(text, moment_ms) || parse_duration(text, now_ms, moment_ms);
}
