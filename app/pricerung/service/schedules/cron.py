"""When a schedule is next due.

DBOS's own schedules fire twice when the clocks go back, replay ticks at start-up and accept
30 February. cronsim follows Debian's cron: a fixed time fires once across either clock change.
"""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

_zone_names = cache(available_timezones)


def check_timezone(name: str) -> str:
    if name not in _zone_names():
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Europe/Paris")
    return name


def check_cron(cron: str) -> str:
    fields = cron.split()
    if len(fields) != 5:
        raise ValueError("A cron has five fields: minute, hour, day of month, month and weekday")
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"The cron {cron!r} can never fire: {str(error).lower()}") from None
    except StopIteration:
        raise ValueError(f"The cron {cron!r} can never fire") from None
    return " ".join(fields)


def next_tick(cron: str, timezone: str, after: datetime) -> datetime:
    # In the repeated hour, cronsim can offer a time that has already passed once.
    ticks = (tick.astimezone(UTC) for tick in CronSim(cron, after.astimezone(ZoneInfo(timezone))))
    return next(tick for tick in ticks if tick > after)
