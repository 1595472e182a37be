"""The models of one server, by name."""

import asyncio
import gc
import logging
import uuid
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import NoReturn

from threadpoolctl import threadpool_limits

from loftline import wire
from loftline.dab import Smoother
from loftline.model import Model, load, model_bytes
from loftline.model_file import read_stored_spec
from loftline.processes import usable_cores
from loftline.spec import Spec
from loftline.warming import warm_up
from loftline_service.hosting.checkpointer import Checkpointer
from loftline_service.hosting.hosted import Hosted
from loftline_service.hosting.journal import Journal
from loftline_service.hosting.pool import Pool
from loftline_service.hosting.quota import Quota
from loftline_service.logs import log
from loftline_service.priority import stand_back
from loftline_service.problems import Refusal
from loftline_service.settings import Settings, StartError
from loftline_service.shards import Placement
from loftline_service.storage.database import Listed
from loftline_service.storage.records import Bookmark
from loftline_service.storage.store import Store

GC_THRESHOLD = 2000  # new objects between collections, each of which is then short
ROUND_SECONDS = 0.25  # between looks for a model that is due a checkpoint


class Registry:
    """Made before the server listens, so that a bad set-up stops it. All else runs on the event loop."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ready = asyncio.Event()
        self.compiling: str | None = None  # how far a first start has got
        self.streams = 0
        self._smoother = Smoother(workers=settings.workers, backend=settings.backend)
        self.store = Store(Path(settings.data).expanduser(), self._smoother)
        self._placement = Placement(settings)
        try:
            self._placement.check_stored([listed.name for listed in self.store.database.models()])
        except StartError:
            self.store.database.close()
            raise
        self._checkpointers: dict[str, Checkpointer] = {}
        self._damaged: dict[str, tuple[Listed, str]] = {}
        self._changing: dict[str, asyncio.Event] = {}
        self._quota = Quota(settings)

    async def run(self) -> None:
        """Load the stored models, then checkpoint them as they change."""
        self._pool, self._journal = Pool(self.settings.workers, usable_cores()), Journal(self.store.database)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(initializer=stand_back))
        log("loading kernels")
        await asyncio.to_thread(warm_up, self._note_compiling)
        threadpool_limits(1)  # BLAS threads spin on the cores that replies need
        for listed in self.store.database.models():
            try:
                self._host(listed, *await asyncio.to_thread(self.store.restore, listed))
            except Exception as error:
                self._damaged[listed.name] = listed, str(error)
                log("model not loaded", logging.ERROR, error, model=listed.name)
        gc.freeze()  # a full collection of the libraries' objects would hold up replies
        gc.set_threshold(GC_THRESHOLD)
        self.ready.set()
        log("ready", models=len(self._checkpointers))
        async with asyncio.TaskGroup() as saves:
            while True:
                await asyncio.sleep(ROUND_SECONDS)
                # One new save a round leaves the other workers learning.
                if due := [checkpointer for checkpointer in self._checkpointers.values() if checkpointer.is_due()]:
                    saves.create_task(min(due, key=attrgetter("saved_at")).checkpoint())

    async def close(self) -> None:
        """Store and learn everything accepted, and checkpoint it."""
        await asyncio.gather(*(checkpointer.checkpoint() for checkpointer in self._checkpointers.values()))
        self._pool.close()
        self._journal.close()
        self._smoother.close()
        self.store.database.close()
        log("stopped", models=len(self._checkpointers))

    def get(self, name: str) -> Hosted:
        if (checkpointer := self._checkpointers.get(name)) is not None:
            return checkpointer.hosted
        if name in self._damaged:
            cause = self._damaged[name][1]
            raise Refusal(409, f"the model {name!r} could not be loaded: {cause}. Delete it, or upload a copy over it")
        self._refuse_absent(name)

    def status(self, hosted: Hosted) -> wire.Status:
        return hosted.status(self._smoother.last_backend, self._smoother.failures)

    def listing(self) -> wire.Listing:
        statuses = [self.status(self._checkpointers[name].hosted) for name in sorted(self._checkpointers)]
        return wire.Listing(statuses, {name: cause for name, (_, cause) in self._damaged.items()}, self.settings.shard)

    async def create(self, name: str, spec: Spec) -> None:
        async with self._alone(name):
            if self._exists(name):
                if self.get(name).spec != spec:
                    raise Refusal(409, wire.OTHER_SPEC.format(name))
                return
            self._placement.require_owned(name)
            self._placement.require_settled(name)
            self._reserve(name, await asyncio.to_thread(model_bytes, spec))
            model = await asyncio.to_thread(Model, spec, smoother=self._smoother)
            bookmark = Bookmark(name, uuid.uuid4().hex, 0, 0, {})
            self._host(await asyncio.to_thread(self.store.add, model, bookmark), model, bookmark, 0)
            log("model created", model=name)

    def require_vacancy(self, name: str, replace: bool) -> None:
        self._placement.require_owned(wire.check_name(name))
        if self._exists(name) and not replace:
            ways = "--replace to the command, replace=True to the Python call, or ?replace=true to the URL"
            raise Refusal(409, f"the model {name!r} exists; to upload over it, add {ways}")

    async def upload(self, name: str, path: Path, replace: bool) -> None:
        async with self._alone(name):
            self.require_vacancy(name, replace)
            self._reserve(name, await asyncio.to_thread(_loaded_bytes, path))
            model = await asyncio.to_thread(load, path, smoother=self._smoother)
            # Under its own name a download keeps its identity and its streams, which is how it moves between shards.
            bookmark = Bookmark.read_from(model)
            if bookmark is None or bookmark.name != name:
                bookmark = Bookmark(name, uuid.uuid4().hex, 0, model.samples, {})
            bookmark.position = 1
            listed = await asyncio.to_thread(self.store.add, model, bookmark)
            old = self._unlist(name)
            self._host(listed, model, bookmark, 1)
            await self._discard(*old)
            log("model uploaded", model=name)

    async def checkpoint(self, name: str, checkpoint: str) -> None:
        """A named state is kept in memory, and is no larger than the model itself."""
        async with self._alone(name):
            hosted = self.get(name)
            if checkpoint not in hosted.learner.model.checkpoints:
                self._reserve(name, hosted.learner.nbytes + await asyncio.to_thread(model_bytes, hosted.spec))
            await hosted.command("checkpoint", checkpoint)

    async def delete(self, name: str) -> None:
        async with self._alone(name):
            if not self._exists(name):
                self._refuse_absent(name)
            await asyncio.to_thread(self.store.database.remove, name)
            await self._discard(*self._unlist(name))
            log("model deleted", model=name)

    def _note_compiling(self, done: int, groups: int) -> None:
        self.compiling = f"compiling kernels, which only a first start does: {done} of {groups} groups are done"
        log("compiling kernels", done=done, groups=groups)

    def _exists(self, name: str) -> bool:
        return name in self._checkpointers or name in self._damaged

    def _refuse_absent(self, name: str) -> NoReturn:
        self._placement.require_owned(wire.check_name(name))
        raise Refusal(404, f"there is no model {name!r}")

    def _host(self, listed: Listed, model: Model, bookmark: Bookmark, saved_position: int) -> None:
        hosted = Hosted(listed, model, bookmark, self.store, self._journal, self._pool)
        self._checkpointers[listed.name] = Checkpointer(
            hosted, self.store, saved_position, self.settings.checkpoint_rows
        )

    def _unlist(self, name: str) -> tuple[Listed | None, Hosted | None]:
        if (checkpointer := self._checkpointers.pop(name, None)) is None:
            listed, _ = self._damaged.pop(name, (None, None))
            return listed, None
        checkpointer.hosted.retire(Refusal(410, f"the model {name!r} was deleted or replaced"))
        return checkpointer.hosted.listed, checkpointer.hosted

    async def _discard(self, listed: Listed | None, hosted: Hosted | None) -> None:
        if hosted is not None:
            with suppress(Refusal):
                await hosted.exclusively(lambda: None)  # a save may be under way
        if listed is not None:
            await asyncio.to_thread(self.store.discard, listed)

    def _reserve(self, name: str, size: int) -> None:
        sizes = {other: checkpointer.hosted.learner.nbytes for other, checkpointer in self._checkpointers.items()}
        self._quota.reserve(name, size, sizes)

    @asynccontextmanager
    async def _alone(self, name: str) -> AsyncIterator[None]:
        """One change to a name's model, or to its size, at a time."""
        while (other := self._changing.get(wire.check_name(name))) is not None:
            await other.wait()
        self._changing[name] = asyncio.Event()
        try:
            yield
        finally:
            self._quota.release(name)
            self._changing.pop(name).set()


def _loaded_bytes(path: Path) -> int:
    """The file's named checkpoints stay in memory too."""
    return model_bytes(read_stored_spec(path)) + path.stat().st_size
