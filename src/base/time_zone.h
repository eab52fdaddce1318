/* Time zones: UTC, fixed offsets, and IANA zones from the system's TZif files. The process's own
 * zone is neither read nor changed. A zone does not change, so threads may share it. */
#ifndef LOCHAN_BASE_TIME_ZONE_H
#define LOCHAN_BASE_TIME_ZONE_H

#include "base/arena.h"

struct time_zone;

/* `name` is "UTC", an offset as Java spells it ("+08:00", "GMT+8:00", "UTC-0530"), or an IANA name,
 * which is looked up under $TZDIR or /usr/share/zoneinfo. Any other is LOCHAN_USAGE. The zone lives
 * in `arena`. */
lochan_status time_zone_open(const char *name, struct arena *arena, const struct time_zone **out,
                             lochan_error *err);

/* The seconds by which the zone's clocks are ahead of UTC at an instant, in seconds since 1970. In
 * both functions a NULL zone is UTC. */
int32_t time_zone_offset(const struct time_zone *zone, int64_t instant);

/* The instant at which the zone's clocks read `local`. As in Java, a reading that occurs twice is
 * the earlier instant, and one that is skipped moves on by the length of the gap. */
int64_t time_zone_to_instant(const struct time_zone *zone, int64_t local);

#endif
