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
from branchmark.store.tables.endpoints import Allowance, Seat

BOOKED_SECONDS = 0.1  # at least this much at a time, so that a high rate costs few transactions
SHARE_SECONDS = 0.1
DATABASE_PATIENCE = 60
BYTES_A_TOKEN = 4
FIRST_OUTPUT_GUESS = 200


class Rate:
    """Books the next free stretch of time, and waits for it. A killed process leaves one stretch unused at most."""

    def __init__(self, db: Database, key: int, per_minute: float) -> None:
        self._db, self._key, self._per_second = db, key, per_minute / 60
        self._queue = asyncio.Lock()
        self.stock = 0.0  # booked and not yet used; below zero where calls used more than they took

    async def take(self, amount: float) -> None:
        async with self._queue:
            if self.stock < amount:
                wanted = max(amount - self.stock, self._per_second * BOOKED_SECONDS)
                owed = max(-self.stock, 0) / self._per_second
                await asyncio.sleep(await self._booked(wanted / self._per_second) + owed)
                self.stock += wanted
            self.stock -= amount

    async def _booked(self, seconds: float) -> float:
        deadline = time.monotonic() + DATABASE_PATIENCE
        while True:
            try:
                return await asyncio.to_thread(self._book, seconds) - time.monotonic()
            except BranchmarkError:  # as while PostgreSQL restarts
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)

    def _book(self, seconds: float) -> float:
        with self._db.write() as session:
            now, here = self._clock(session), time.monotonic()
            row = session.get(Allowance, self._key) or Allowance(key=self._key, booked_until=now)
            start = max(row.booked_until, now)
            row.booked_until = start + seconds
            session.add(row)
        return here + start - now

    def _clock(self, session: Session) -> float:
        if self._db.is_sqlite:
            return time.time()
        return float(session.exec(select(extract("epoch", func.clock_timestamp()))).one())


def fair_shares(cap: int, wanted: Mapping[int, int]) -> dict[int, int]:
    """Equal parts, and what one seat does not want goes to the others."""
    shares = {}
    for index, seat in enumerate(sorted(wanted, key=lambda seat: (wanted[seat], seat))):
        shares[seat] = min(wanted[seat], -(-cap // (len(wanted) - index)))
        cap -= shares[seat]
    return shares


class Slots:
    """This client's part of a concurrency cap. Calls take and free slots in memory, and the part follows demand."""

    def __init__(self, db: Database, key: int, cap: int) -> None:
        self._db, self._key, self._cap = db, key, cap
        self._seat: tuple[int, Lock] | None = None
        self._allowed = self._in_use = self._demand = self._peak = 0
        self._queue = asyncio.Lock()
        self._changed, self._closing = asyncio.Event(), asyncio.Event()
        self._sharing: asyncio.Task[None] | None = None

    async def take(self) -> None:
        self._sharing = self._sharing or asyncio.create_task(self._keep_sharing())
        self._demand += 1
        self._peak = max(self._peak, self._demand)
        try:
            async with self._queue:
                while self._in_use >= self._allowed:
                    if self._sharing.done():
                        self._sharing.result()
                    self._changed.clear()
                    await self._changed.wait()
                self._in_use += 1
        except BaseException:
            self._demand -= 1
            raise

    def free(self) -> None:
        self._in_use -= 1
        self._demand -= 1
        self._changed.set()

    async def aclose(self) -> None:
        self._closing.set()
        if self._sharing:
            await asyncio.wait([self._sharing])

    async def _keep_sharing(self) -> None:
        shared_at = time.monotonic()
        try:
            while not self._closing.is_set():
                wanted, self._peak = self._peak, self._demand
                try:
                    self._allowed = await asyncio.to_thread(self._share, wanted, max(self._allowed, self._in_use))
                    shared_at = time.monotonic()
                except BranchmarkError:  # others may take this seat for dead meanwhile
                    self._allowed = 0
                    if time.monotonic() > shared_at + DATABASE_PATIENCE:
                        raise
                self._changed.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), SHARE_SECONDS)
        finally:
            self._changed.set()
            if self._seat:
                self._seat[1].release()

    def _share(self, wanted: int, usable: int) -> int:
        """`usable` slots may be in use until this returns, so a smaller part is given up only on the next round."""
        if self._seat and self._seat[1].is_lost():
            self._seat[1].release()
            self._seat = None
        with self._db.write() as session:
            self._seat = self._seat or next((n, lock) for n in count() if (lock := self._lock(n)).acquire())
            number = self._seat[0]
            seats = {seat.number: seat for seat in session.exec(select(Seat).where(Seat.key == self._key))}
            own = seats.pop(number, None) or Seat(key=self._key, number=number)
            for seat in list(seats.values()):
                if self._lock(seat.number).is_abandoned():
                    session.delete(seats.pop(seat.number))
            wants = {seat.number: seat.wanted for seat in seats.values()}
            share = fair_shares(self._cap, wants | {number: wanted})[number] if any(wants.values()) else self._cap
            if not wanted and seats:
                share = 0
            allowed = max(min(share, self._cap - sum(seat.held for seat in seats.values())), 0)
            own.wanted, own.held = wanted, max(allowed, usable)
            session.add(own)
        return allowed

    def _lock(self, number: int) -> Lock:
        return Lock(self._db, f"seat {self._key} {number}", leased=True)


class Limits:
    def __init__(self, ref: EndpointRef, db: Database) -> None:
        config, name = ref.config, ref.id or ref.config.url.rstrip("/")
        rpm, tpm, cap = config.requests_per_minute, config.tokens_per_minute, config.max_concurrency
        self._requests = Rate(db, fingerprint(name, "requests"), rpm) if rpm else None
        self._tokens = Rate(db, fingerprint(name, "tokens"), tpm) if tpm else None
        self._slots = Slots(db, fingerprint(name, "slots"), cap) if cap else None
        self._surplus = float(FIRST_OUTPUT_GUESS)  # the tokens that a call uses beyond what its size suggests

    async def enter(self, size: int) -> float:
        """Waits until a request of `size` bytes may go. Returns the tokens that it is expected to use."""
        if self._slots:
            await self._slots.take()
        try:
            expected = max(size / BYTES_A_TOKEN + self._surplus, 1)
            if self._tokens:
                await self._tokens.take(expected)
            if self._requests:
                await self._requests.take(1)
        except BaseException:
            self.leave(size, 0, None)
            raise
        return expected

    def leave(self, size: int, expected: float, reply: Reply | None) -> None:
        if self._slots:
            self._slots.free()
        if self._tokens and reply:
            sent = size / BYTES_A_TOKEN
            used = (reply.input_tokens or sent) + (reply.output_tokens or len(reply.output) / BYTES_A_TOKEN)
            self._tokens.stock += expected - used
            self._surplus += (used - sent - self._surplus) / 4

    async def aclose(self) -> None:
        if self._slots:
            await self._slots.aclose()
