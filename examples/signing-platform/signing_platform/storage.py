"""Accounts and documents in PostgreSQL, PDFs in S3."""

import hashlib
from typing import Any

import boto3
from psycopg import Connection

from signing_platform.documents import Account, Document

Database = Connection[Any]

SCHEMA = """
CREATE TABLE IF NOT EXISTS accounts (key_hash bytea PRIMARY KEY, account text NOT NULL);
CREATE TABLE IF NOT EXISTS documents (id text PRIMARY KEY, document text NOT NULL);
"""


def save_account(database: Database, account: Account, api_key: str) -> None:
    row = [hashlib.sha256(api_key.encode()).digest(), account.model_dump_json()]
    database.execute("INSERT INTO accounts VALUES (%s, %s)", row)


def find_account(database: Database, api_key: str) -> Account | None:
    key_hash = hashlib.sha256(api_key.encode()).digest()
    row = database.execute(
        "SELECT account FROM accounts WHERE key_hash = %s", [key_hash]
    ).fetchone()
    return Account.model_validate_json(row[0]) if row else None


def save_document(database: Database, document: Document) -> None:
    database.execute(
        "INSERT INTO documents VALUES (%s, %s)"
        " ON CONFLICT (id) DO UPDATE SET document = excluded.document",
        [document.id, document.model_dump_json()],
    )


def lock_document(database: Database, id: str) -> Document | None:
    """Of two people who sign at the same moment, the lock makes exactly one the last."""
    query = "SELECT document FROM documents WHERE id = %s FOR UPDATE"
    row = database.execute(query, [id]).fetchone()
    return Document.model_validate_json(row[0]) if row else None


class Pdfs:
    """The endpoint, region and credentials come from the usual AWS_* variables."""

    def __init__(self, bucket: str) -> None:
        self._s3, self._bucket = boto3.client("s3"), bucket

    def put(self, key: str, pdf: bytes) -> None:
        self._s3.put_object(Bucket=self._bucket, Key=key, Body=pdf, ContentType="application/pdf")

    def get(self, key: str) -> bytes:
        return bytes(self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read())
