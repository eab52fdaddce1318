#include "base/calendar.h"

static bool is_leap(int64_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

/* `month` may be 13, for the length of the year. */
static int days_before_month(int64_t year, int month) {
    static const int days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return days[month - 1] + (month > 2 && is_leap(year));
}

static int64_t first_day_of(int64_t year) {
    enum { DAYS_FROM_YEAR_1_TO_1970 = 719162 };
    int64_t past = year - 1, centuries = floor_divide(past, 100);
    return past * 365 + floor_divide(past, 4) - centuries + floor_divide(centuries, 4) -
           DAYS_FROM_YEAR_1_TO_1970;
}

bool calendar_is_valid(struct civil_date date) {
    enum { SHORTEST_MONTH = 28 };
    if (date.month < 1 || date.month > 12 || date.day < 1) return false;
    return date.day <= SHORTEST_MONTH || date.day <= days_before_month(date.year, date.month + 1) -
                                                         days_before_month(date.year, date.month);
}

int64_t calendar_to_days(struct civil_date date) {
    return first_day_of(date.year) + days_before_month(date.year, date.month) + date.day - 1;
}

struct civil_date calendar_from_days(int64_t days) {
    enum { DAYS_IN_400_YEARS = 146097 };
    /* The estimate is at most one year off, either way. */
    int64_t year = 1971 + floor_divide(days * 400, DAYS_IN_400_YEARS);
    while (first_day_of(year) > days) year--;
    int day_of_year = (int)(days - first_day_of(year));
    int month = day_of_year / 31 + 1;
    if (day_of_year >= days_before_month(year, month + 1)) month++;
    return (struct civil_date){year, month, day_of_year - days_before_month(year, month) + 1};
}
