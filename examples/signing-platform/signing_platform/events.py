"""Which events each step gives under each contract. An event is a body for POST /v1/events.

Lacre adds the rest: ids, the envelope around `data`, headers and the signature.
"""

from typing import Any, Literal

from signing_platform.documents import Document, Signer

Event = dict[str, Any]
Step = Literal["created", "signed", "rejected", "cancelled"]


def events_of(step: Step, document: Document, signer: Signer | None = None) -> list[Event]:
    """To be published together: Lacre accepts all of them or none."""
    contract = firmalo if document.account.contract == "firmalo" else certyneo
    return [
        {
            "tenant": document.account.id,
            "environment": "live",
            "occurredAt": moment(document),
            # Finds the document's events in the portal, and erases them on request.
            "subject": document.id,
            # Names the fact, so that publishing it twice makes one event.
            "idempotencyKey": f"{signer.id if signer else document.id}:{event['type']}",
            **event,
        }
        for event in contract(step, document, signer)
    ]


def moment(document: Document) -> str:
    return document.changed_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def firmalo(step: Step, document: Document, signer: Signer | None) -> list[Event]:
    if not document.from_integration_api:
        return []
    data = {"document": {"id": document.id, "status": document.status}}
    who = signer.model_dump(include={"id", "email", "status"}) if signer else {}
    match step:
        case "created":
            return []
        case "signed":
            one = data | {"participant": who | {"signedAt": moment(document)}}
            events = [{"type": "document.collaborator_signed", "data": one}]
            if document.status == "SIGNED":
                events.append({"type": "document.signed", "data": data})
            return events
        case "rejected":
            one = data | {"participant": who | {"rejectedAt": moment(document)}}
            return [{"type": "document.rejected", "data": one}]
        case "cancelled":
            return [{"type": "document.cancelled", "data": data}]


def certyneo(step: Step, document: Document, signer: Signer | None) -> list[Event]:
    data = {"envelopeId": document.id, "subject": document.subject}
    who = {"recipientId": signer.id, **recipient(signer)} if signer else {}
    match step:
        case "created":
            return [{"type": type, "data": data} for type in ("envelope.created", "envelope.sent")]
        case "signed":
            one = data | who | {"signedAt": moment(document)}
            events: list[Event] = [{"type": "recipient.signed", "data": one}]
            if document.status == "SIGNED":
                events.append(envelope_completed(document))
            return events
        case "rejected":
            return [{"type": "envelope.declined", "data": data | who}]
        case "cancelled":
            return [{"type": "envelope.voided", "data": data}]


def recipient(signer: Signer) -> dict[str, str]:
    return {"email": signer.email, "name": signer.name, "role": "SIGNER"}


def envelope_completed(document: Document) -> Event:
    return {
        "type": "envelope.completed",
        "data": {
            "envelopeId": document.id,
            "subject": document.subject,
            "status": "COMPLETED",
            "signatureLevel": "SIMPLE",
            "aesSignerCount": 0,
            "completedAt": moment(document),
            "recipientCount": len(document.signers),
            "recipients": [recipient(one) | {"status": one.status} for one in document.signers],
        },
        # Lacre turns the object's key into a presigned link in `data`.
        "links": {"signedDocumentUrl": document.signed_key},
    }
