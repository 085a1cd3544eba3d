"""Money: holds, settlements, caps and keys. The ledger is also the only writer of the database."""
