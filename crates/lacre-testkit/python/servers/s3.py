"""An S3-compatible server (SeaweedFS) that checks signatures."""

import json
from contextlib import suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from servers.support import Daemon, free_port, tool


class S3:
    """One bucket, closed to anyone without the credentials."""

    def __init__(self) -> None:
        weed = tool("conda/bin/weed")
        parts = ["master", "volume", "filer", "s3"]
        ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
        self.settings = {
            "endpoint": f"http://127.0.0.1:{ports['s3.port']}",
            "bucket": "documents",
            "region": "us-east-1",
            "access_key": "throwaway-access-key",
            "secret_key": "throwaway-secret-key",
        }
        self._client = boto3.client(
            "s3",
            endpoint_url=self.settings["endpoint"],
            region_name=self.settings["region"],
            aws_access_key_id=self.settings["access_key"],
            aws_secret_access_key=self.settings["secret_key"],
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        # SeaweedFS puts these in /tmp whatever it is told, and leaves them there.
        self._sockets = [
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock") for part in parts
        ]
        self._daemon = Daemon("s3")
        keys = {"accessKey": self.settings["access_key"], "secretKey": self.settings["secret_key"]}
        identity = {"name": "owner", "credentials": [keys], "actions": ["Admin"]}
        config = self._daemon.write("s3.json", json.dumps({"identities": [identity]}))
        folder = self._daemon.folder
        command = [weed, f"-logdir={folder}", "server", f"-dir={folder}", "-s3"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
        command += [f"-s3.config={config}", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
        command += ["-master.volumeSizeLimitMB=16", "-volume.max=16", "-volume.minFreeSpace=0"]
        command += ["-master.peers=none", *(f"-{name}={port}" for name, port in ports.items())]
        try:
            self._daemon.start(command, self._takes_objects, env={"HOME": str(folder)})
        except BaseException:
            self.close()
            raise

    def _takes_objects(self) -> bool:
        with suppress(BotoCoreError, ClientError):
            self._client.create_bucket(Bucket=self.settings["bucket"])
        with suppress(BotoCoreError, ClientError):
            self.put("ready", b"")
            return True
        return False

    def put(self, key: str, content: bytes) -> None:
        self._client.put_object(Bucket=self.settings["bucket"], Key=key, Body=content)

    def delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self.settings["bucket"], Key=key)

    def close(self) -> None:
        self._daemon.close()
        for socket in self._sockets:
            socket.unlink(missing_ok=True)
