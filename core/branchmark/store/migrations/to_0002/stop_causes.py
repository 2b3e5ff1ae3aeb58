"""Why a run stopped is a code, beside the sentence for people."""

import sqlalchemy as sa
from alembic import op

from branchmark.store.released import STOP_CAUSES


def upgrade() -> None:
    op.add_column("run", sa.Column("stop_cause", sa.String(), nullable=True))
    update = sa.text("UPDATE run SET stop_cause = :cause WHERE reason = :reason")
    for reason, cause in STOP_CAUSES.items():
        op.get_bind().execute(update, {"cause": cause, "reason": reason})
