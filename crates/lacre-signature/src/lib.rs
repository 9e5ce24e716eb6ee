//! Sign and verify webhooks under any Lacre contract.
