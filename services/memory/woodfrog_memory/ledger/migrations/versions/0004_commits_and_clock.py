"""Adds the numbered commits, the record of losses, and the readings of the clock."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "commits",
        sa.Column("number", INT, primary_key=True, autoincrement=False),
        sa.Column("time", INT, nullable=False),
        sqlite_strict=True,
    )
    op.create_table(
        "losses",
        sa.Column("number", INT, primary_key=True, autoincrement=False),
        sa.Column("epoch", NAME, nullable=False),
        sa.Column("witnessed_epoch", NAME, nullable=False),
        sa.Column("commit_count", INT, nullable=False),
        sa.Column("last_kept_time", INT, nullable=True),
        sa.Column("last_lost_time", INT, nullable=False),
        sa.Column("notice_time", INT, nullable=False),
        sa.Column("accept_time", INT, nullable=True),
        sqlite_strict=True,
    )
    op.create_table(
        "clock_readings",
        sa.Column("origin", INT, primary_key=True, autoincrement=False),
        sa.Column("running_time", INT, nullable=False),
        sa.Column("last_commit", INT, nullable=False),
        sqlite_strict=True,
    )
    # The last write counts as a reading, in case the clock is wrong at the first start after this.
    op.execute(
        "INSERT INTO clock_readings (origin, running_time, last_commit)"
        " SELECT update_time, 0, 0 FROM memories ORDER BY update_time DESC LIMIT 1"
    )
