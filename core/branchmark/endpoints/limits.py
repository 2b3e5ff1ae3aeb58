"""An endpoint's declared limits, shared through the database by every run, process and machine."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import count

from sqlalchemy import extract, func
from sqlmodel import Session, select

from branchmark.errors import BranchmarkError
from branchmark.model.base import fingerprint
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointRef
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.tables.endpoints import ConcurrencyShare, RateReservation

MIN_RESERVATION_SECONDS = 0.1  # so that a high rate costs few transactions
REBALANCE_SECONDS = 0.1
DATABASE_RETRY_SECONDS = 60
BYTES_PER_TOKEN = 4
FIRST_OUTPUT_GUESS = 200


class RateLimiter:
    """A rate limit that processes share: each reserves the next free interval of time, and waits for it to begin.

    A killed process wastes one interval at most.
    """

    def __init__(self, db: Database, key: int, per_minute: float) -> None:
        self._db, self._key, self._per_second = db, key, per_minute / 60
        self._queue = asyncio.Lock()
        self.balance = 0.0  # reserved and not yet used; negative when calls used more than was estimated

    async def acquire(self, amount: float) -> None:
        async with self._queue:
            if self.balance < amount:
                wanted = max(amount - self.balance, self._per_second * MIN_RESERVATION_SECONDS)
                owed = max(-self.balance, 0) / self._per_second
                await asyncio.sleep(await self._reserve_with_retries(wanted / self._per_second) + owed)
                self.balance += wanted
            self.balance -= amount

    async def _reserve_with_retries(self, seconds: float) -> float:
        deadline = time.monotonic() + DATABASE_RETRY_SECONDS
        while True:
            try:
                return await asyncio.to_thread(self._reserve, seconds) - time.monotonic()
            except BranchmarkError:  # as while PostgreSQL restarts
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)

    def _reserve(self, seconds: float) -> float:
        with self._db.write() as session:
            now, here = self._clock(session), time.monotonic()
            row = session.get(RateReservation, self._key) or RateReservation(key=self._key, booked_until=now)
            start = max(row.booked_until, now)
            row.booked_until = start + seconds
            session.add(row)
        return here + start - now

    def _clock(self, session: Session) -> float:
        if self._db.is_sqlite:
            return time.time()
        return float(session.exec(select(extract("epoch", func.clock_timestamp()))).one())


def fair_shares(cap: int, wanted: Mapping[int, int]) -> dict[int, int]:
    """Max-min fairness: clients get equal shares, and what one does not need goes to the others."""
    shares = {}
    for index, client in enumerate(sorted(wanted, key=lambda client: (wanted[client], client))):
        shares[client] = min(wanted[client], -(-cap // (len(wanted) - index)))
        cap -= shares[client]
    return shares


class ConcurrencyLimiter:
    """This client's share of a concurrency limit.

    Calls acquire and release slots in memory. A background task adjusts the share to every client's demand.
    """

    def __init__(self, db: Database, key: int, cap: int) -> None:
        self._db, self._key, self._cap = db, key, cap
        self._registration: tuple[int, Lock] | None = None
        self._allowed = self._in_use = self._demand = self._peak = 0
        self._queue = asyncio.Lock()
        self._changed, self._closing = asyncio.Event(), asyncio.Event()
        self._rebalancing: asyncio.Task[None] | None = None

    async def acquire(self) -> None:
        self._rebalancing = self._rebalancing or asyncio.create_task(self._keep_rebalancing())
        self._demand += 1
        self._peak = max(self._peak, self._demand)
        try:
            async with self._queue:
                while self._in_use >= self._allowed:
                    if self._rebalancing.done():
                        self._rebalancing.result()
                    self._changed.clear()
                    await self._changed.wait()
                self._in_use += 1
        except BaseException:
            self._demand -= 1
            raise

    def release(self) -> None:
        self._in_use -= 1
        self._demand -= 1
        self._changed.set()

    async def aclose(self) -> None:
        self._closing.set()
        if self._rebalancing:
            await asyncio.wait([self._rebalancing])

    async def _keep_rebalancing(self) -> None:
        rebalanced_at = time.monotonic()
        try:
            while not self._closing.is_set():
                wanted, self._peak = self._peak, self._demand
                try:
                    self._allowed = await asyncio.to_thread(self._rebalance, wanted, max(self._allowed, self._in_use))
                    rebalanced_at = time.monotonic()
                except BranchmarkError:  # meanwhile, other clients may assume that this one has died
                    self._allowed = 0
                    if time.monotonic() > rebalanced_at + DATABASE_RETRY_SECONDS:
                        raise
                self._changed.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), REBALANCE_SECONDS)
        finally:
            self._changed.set()
            if self._registration:
                self._registration[1].release()

    def _rebalance(self, wanted: int, usable: int) -> int:
        """Returns this client's new share.

        Up to `usable` slots may be in use until then, so others get the slots of a reduced share one round later.
        """
        if self._registration and self._registration[1].is_lost():
            self._registration[1].release()
            self._registration = None
        with self._db.write() as session:
            self._registration = self._registration or next(
                (n, lock) for n in count() if (lock := self._lock(n)).acquire()
            )
            number = self._registration[0]
            rows = session.exec(select(ConcurrencyShare).where(ConcurrencyShare.key == self._key))
            others = {row.number: row for row in rows}
            own = others.pop(number, None) or ConcurrencyShare(key=self._key, number=number)
            for other in list(others.values()):
                if self._lock(other.number).is_abandoned():
                    session.delete(others.pop(other.number))
            wants = {other.number: other.wanted for other in others.values()}
            share = fair_shares(self._cap, wants | {number: wanted})[number] if any(wants.values()) else self._cap
            if not wanted and others:
                share = 0
            allowed = max(min(share, self._cap - sum(other.held for other in others.values())), 0)
            own.wanted, own.held = wanted, max(allowed, usable)
            session.add(own)
        return allowed

    def _lock(self, number: int) -> Lock:
        return Lock(self._db, f"slot {self._key} {number}", leased=True)


class Limits:
    """All of one endpoint's declared limits: requests and tokens a minute, and concurrent calls."""

    def __init__(self, ref: EndpointRef, db: Database) -> None:
        config, name = ref.config, ref.id or ref.config.url.rstrip("/")
        rpm, tpm, cap = config.requests_per_minute, config.tokens_per_minute, config.max_concurrency
        self._requests = RateLimiter(db, fingerprint(name, "requests"), rpm) if rpm else None
        self._tokens = RateLimiter(db, fingerprint(name, "tokens"), tpm) if tpm else None
        self._slots = ConcurrencyLimiter(db, fingerprint(name, "slots"), cap) if cap else None
        self._extra_tokens = float(FIRST_OUTPUT_GUESS)  # the tokens that a call uses beyond what its size suggests

    async def acquire(self, size: int) -> float:
        """Waits until a request of `size` bytes may go. Returns the tokens that it is expected to use."""
        if self._slots:
            await self._slots.acquire()
        try:
            expected = max(size / BYTES_PER_TOKEN + self._extra_tokens, 1)
            if self._tokens:
                await self._tokens.acquire(expected)
            if self._requests:
                await self._requests.acquire(1)
        except BaseException:
            self.release(size, 0, None)
            raise
        return expected

    def release(self, size: int, expected: float, reply: Reply | None) -> None:
        if self._slots:
            self._slots.release()
        if self._tokens and reply:
            sent = size / BYTES_PER_TOKEN
            used = (reply.input_tokens or sent) + (reply.output_tokens or len(reply.output) / BYTES_PER_TOKEN)
            self._tokens.balance += expected - used
            self._extra_tokens += (used - sent - self._extra_tokens) / 4

    async def aclose(self) -> None:
        if self._slots:
            await self._slots.aclose()
