"""Adds up a month's orders in PostgreSQL, then pushes a job to write each customer's statement."""

import logging
from datetime import date, datetime

from pg8000.native import Connection  # type: ignore

import jobcell

PAGE_ROWS = 500
IN_MONTH = "placed_on >= :month and placed_on < cast(:month as date) + interval '1 month'"

log = logging.getLogger(__name__)


@jobcell.handler("report.monthly")
def monthly(month: str) -> dict[str, int]:
    first_day = parse_month(month)
    state = jobcell.checkpoint({"last_id": 0, "orders": 0, "cents": {}})
    cents: dict[str, int] = state["cents"]
    if state["orders"]:
        log.info("resuming after %d orders", state["orders"])

    with connect() as db:
        [[total]] = db.run(f"select count(*) from orders where {IN_MONTH}", month=first_day)
        # Paging by key costs the same for every page, and one number says where to resume.
        page = f"select id, customer, cents from orders where {IN_MONTH} and id > :last_id order by id limit :rows"
        while rows := db.run(page, month=first_day, last_id=state["last_id"], rows=PAGE_ROWS):
            for _, customer, amount in rows:
                cents[customer] = cents.get(customer, 0) + amount
            state.update(last_id=rows[-1][0], orders=state["orders"] + len(rows))
            jobcell.save_checkpoint(state)
            jobcell.progress(state["orders"], total, "orders")

    # Only the attempt that succeeds pushes anything, so this waits for the end.
    for customer, amount in cents.items():
        jobcell.push("report.statement", {"month": month, "customer": customer, "cents": amount})
    return {"orders": state["orders"], "customers": len(cents), "cents": sum(cents.values())}


@jobcell.handler("report.statement")
def statement(month: str, customer: str, cents: int) -> None:
    # An upsert, since a job can run more than once.
    upsert = """
        insert into statements values (:month, :customer, :cents)
        on conflict (month, customer) do update set cents = excluded.cents
    """
    with connect() as db:
        db.run(upsert, month=parse_month(month), customer=customer, cents=cents)


def parse_month(month: str) -> date:
    try:
        return datetime.strptime(month, "%Y-%m").date()
    except ValueError:
        raise jobcell.Discard(f"the month is {month!r}, but must be like '2026-01'") from None


def connect() -> Connection:
    return Connection(
        host=jobcell.setting("db_host"),
        port=int(jobcell.setting("db_port")),
        database=jobcell.setting("db_name"),
        user=jobcell.setting("db_user"),
        password=jobcell.setting("db_password"),
        # A handler's sockets have no TLS.
        ssl_context=False,
    )
