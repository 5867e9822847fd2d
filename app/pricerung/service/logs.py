"""One JSON object a line on standard error, with the request or job that it belongs to."""

import logging

import structlog

log = structlog.stdlib.get_logger("pricerung")


def configure_logs() -> None:
    context: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*context, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            structlog.processors.JSONRenderer(), foreign_pre_chain=context
        )
    )
    # Libraries stay at WARNING: below it httpx logs webhook URLs, which can hold tokens.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("pricerung").setLevel(logging.INFO)
    logging.getLogger("dbos").handlers = [handler]
