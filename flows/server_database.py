"""The SQLite configuration of the built-in Prefect server."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import provide_database_interface, set_database_config

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncSession, AsyncSessionTransaction


class _ImmediateTransactionConfiguration(AioSqliteConfiguration):
    """Takes the write lock when a transaction begins, where SQLite waits for it.

    Prefect begins most transactions as DEFERRED, reads, and then writes. If another connection writes in between,
    SQLite fails at once with SQLITE_BUSY, whatever the busy timeout. The API answers 503, and the UI does not retry.
    """

    @asynccontextmanager
    async def begin_transaction(
        self, session: AsyncSession, with_for_update: bool = False
    ) -> AsyncGenerator[AsyncSessionTransaction]:
        async with super().begin_transaction(session, with_for_update=True) as transaction:
            yield transaction


def configure_database() -> None:
    """Call before the server starts. A PostgreSQL database is left as it is configured."""
    current = provide_database_interface().database_config
    if type(current) is AioSqliteConfiguration:
        set_database_config(_ImmediateTransactionConfiguration(connection_url=current.connection_url))
