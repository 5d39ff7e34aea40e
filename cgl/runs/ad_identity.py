"""The identity of an ad: a digest of all that determines its file."""

import duckdb
import pyarrow as pa


class IdentityHasher:
    """Threads cannot share one. `settings_digest` covers what a candidate's row does not."""

    def __init__(self, settings_digest: str) -> None:
        self._settings_digest = settings_digest
        self._database = duckdb.connect(config={"threads": "1"})
        self._database.execute("SET enable_progress_bar = false")

    def compute_identities(self, ads: pa.Table) -> pa.Array:
        """Return a uint64 for each row of CANDIDATE_SCHEMA followed by `price_digest`."""
        self._database.register("candidate", ads)
        query = "SELECT md5_number_lower(to_json(candidate)::TEXT || ?) FROM candidate"
        result = self._database.sql(query, params=[self._settings_digest]).to_arrow_table()
        self._database.unregister("candidate")
        return result[0].combine_chunks()
