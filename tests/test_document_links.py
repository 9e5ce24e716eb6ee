import httpx
import pytest

from support.server import StartFailed

PDF = b"%PDF-1.7\n\xff\x00 signed"


def delivered_data(server, receiver, **fields):
    tenant = server.tenant("certyneo")
    tenant.subscribe(receiver.url)
    tenant.publish("envelope.completed", {"envelopeId": "env_1"}, **fields)
    return receiver.wait_for()[0].json()["data"]


def download(url):
    return httpx.get(url, trust_env=False)


@pytest.mark.parametrize("key", ["signed/42.pdf", "firmados/año 2026/a+b&c=100%?#.pdf"])
def test_the_link_downloads_the_object_for_seven_days(serve, s3, s3_flags, aws, receiver, key):
    s3.put(key, PDF)
    data = delivered_data(serve(*s3_flags, env=aws), receiver, links={"signedDocumentUrl": key})

    link = data["signedDocumentUrl"]
    assert download(link).content == PDF
    assert httpx.URL(link).params["X-Amz-Expires"] == str(7 * 24 * 3600)


def test_a_tampered_link_is_refused(serve, s3, s3_flags, aws, receiver):
    s3.put("signed/1.pdf", PDF)
    s3.put("signed/2.pdf", PDF)
    links = {"signedDocumentUrl": "signed/1.pdf"}
    link = delivered_data(serve(*s3_flags, env=aws), receiver, links=links)["signedDocumentUrl"]

    assert download(link).status_code == 200
    for tampered in [
        link.replace("/1.pdf", "/2.pdf"),
        link.replace("X-Amz-Expires=604800", "X-Amz-Expires=604799"),
        httpx.URL(link).copy_set_param("X-Amz-Signature", "0" * 64),
        link.split("?")[0],
    ]:
        assert download(tampered).status_code == 403


def test_without_storage_the_event_goes_out_without_the_key(serve, receiver):
    data = delivered_data(serve(), receiver, links={"signedDocumentUrl": "signed/1.pdf"})
    assert data == {"envelopeId": "env_1", "sandbox": False}


def test_temporary_credentials_are_refused_at_start(serve, s3_flags, aws):
    with pytest.raises(StartFailed, match="(?i)temporary") as failure:
        serve(*s3_flags, env=aws | {"AWS_SESSION_TOKEN": "private-marker"})
    assert "private-marker" not in str(failure.value)
