"""The built-in contracts as a receiver knows them, written without any of Lacre's code."""

import hashlib
import hmac
import time
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

from support.receiver import Request

# A valid type and data under each contract.
EVENTS: dict[str, tuple[str, Any]] = {
    "firmalo": ("document.signed", {"document": {"id": "doc_1", "status": "SIGNED"}}),
    "certyneo": ("envelope.sent", {"envelopeId": "env_1", "subject": "Año nuevo"}),
    "standard-webhooks": ("invoice.paid", {"id": "in_1", "note": "Año nuevo"}),
}


def verifies(contract: str, request: Request, secret: str) -> bool:
    def hex_hmac(message: bytes) -> str:
        return hmac.new(secret.encode(), message, hashlib.sha256).hexdigest()

    headers = request.headers
    if contract == "firmalo":
        timestamp = headers["X-Signature-Timestamp"]
        signature = hex_hmac(f"{timestamp}.".encode() + request.body)
        return abs(time.time() - int(timestamp)) < 300 and headers["X-Signature-Hmac"] == signature
    if contract == "certyneo":
        return headers["X-Certyneo-Signature"] == hex_hmac(request.body)
    try:
        Webhook(secret).verify(request.body, headers)
    except WebhookVerificationError:
        return False
    return True
