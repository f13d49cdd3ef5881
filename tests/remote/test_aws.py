"""AWS's conventions, with botocore as the oracle. Amazon's own hosts are named but never asked."""

import json
import os
import time
from urllib.parse import quote

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import botocore.loaders
import botocore.session
import pytest
from support.servers import Nginx

NOW, STAMP = "1700000000", "20231114T221320Z"
KEYS = {"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "hush"}
CONFIG = """
# A comment
[default]
region = eu-west-3
aws_access_key_id = CONFIG
aws_secret_access_key = hush-config

[profile both]
aws_access_key_id = CONFIG
aws_secret_access_key = hush-config
aws_session_token = hush-of-other-keys
credential_process = false

[profile "with space"]
Region: ap-south-1
credential_process = printf '{"Version": 1, "AccessKeyId": "%s", \
"SecretAccessKey": "hush\\\\\\\\/#", \
"SessionToken": "%s", "Expiration": "2999-01-01T00:00:00.5-01:00"}' PRO\\CESS "hush=$HOME"
aws_access_key_id = CONFIG
aws_secret_access_key = hush-config

[profile own]
endpoint_url = https://store.test:9000/base/
[profile virtual]
endpoint_url = https://store.test
s3 =
  addressing_style = virtual
region = auto
[profile path]
s3 =
  addressing_style = path
region = us-west-2
[profile served]
endpoint_url = https://unused.test
services = mine
[services mine]
sts =
  endpoint_url = https://sts.test
s3 =
  endpoint_url = https://s3.test

[profile role]
role_arn = arn:aws:iam::123456789012:role/reader
source_profile = default
[profile sso]
sso_session = work
sso_account_id = 123456789012
sso_role_name = reader
"""
CREDENTIALS = f"""
[both]
aws_access_key_id=SHARED
aws_secret_access_key={"hush" * 20}
[temporary]
aws_access_key_id = TEMPORARY
aws_secret_access_key = hush
aws_session_token = hush/token==
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes AWS's two files, in a home folder of the test's own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("AWS_CONFIG_FILE")
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")
    (tmp_path / ".aws").mkdir()

    def write(config=CONFIG, credentials=CREDENTIALS):
        (tmp_path / ".aws/config").write_text(config)
        (tmp_path / ".aws/credentials").write_text(credentials)

    write()
    return write


@pytest.fixture(scope="module")
def models():
    return botocore.loaders.create_loader()


def request_of(probe, url, **variables):
    address, *lines = probe.run("sign", url, NOW, **variables).decode().splitlines()
    return address, {name: value.strip() for name, value in (h.split(":", 1) for h in lines)}


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {**KEYS, "AWS_PROFILE": "both"},
        {**KEYS, "AWS_SESSION_TOKEN": "hush+token", "AWS_DEFAULT_REGION": "sa-east-1"},
        {"AWS_PROFILE": "both"},
        {"AWS_DEFAULT_PROFILE": "temporary"},
        {"AWS_PROFILE": "with space"},
    ],
)
def test_keys_region_and_signature_are_botocores(probe, files, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    key = "a b/../é+=&%~*.dlpk"
    address, headers = request_of(probe, f"s3://bucket/{key}")
    assert address == f"{os.environ['AWS_ENDPOINT_URL']}/bucket/{quote(key)}"

    session = botocore.session.Session()
    region = session.get_config_variable("region") or "us-east-1"
    signer = botocore.auth.S3SigV4Auth(session.get_credentials(), "s3", region)
    request = botocore.awsrequest.AWSRequest("GET", address)
    request.context["timestamp"] = STAMP
    signer._modify_request_before_signing(request)
    summary = signer.string_to_sign(request, signer.canonical_request(request))
    signer._inject_signature_to_request(request, signer.signature(summary, request))
    assert {k.lower(): v for k, v in headers.items()} == {
        k.lower(): v for k, v in request.headers.items()
    }


@pytest.mark.parametrize(
    "bucket, variables",
    [
        ("bucket", {}),
        ("with.dots", {}),
        ("Old_Name", {}),
        ("bucket", {"AWS_DEFAULT_REGION": "cn-north-1"}),
        ("bucket", {"AWS_DEFAULT_REGION": "eusc-de-east-1"}),
        ("bucket", {"AWS_DEFAULT_REGION": "us-gov-west-1", "AWS_USE_FIPS_ENDPOINT": "true"}),
        ("bucket", {"AWS_USE_DUALSTACK_ENDPOINT": "true"}),
        ("bucket", {"AWS_PROFILE": "own"}),
        ("bucket", {"AWS_PROFILE": "virtual"}),
        ("bucket", {"AWS_PROFILE": "path"}),
        ("bucket", {"AWS_PROFILE": "served"}),
        ("bucket", {"AWS_PROFILE": "served", "AWS_ENDPOINT_URL": "http://all.test"}),
        ("bucket", {"AWS_ENDPOINT_URL": "http://all.test", "AWS_ENDPOINT_URL_S3": "http://s.test"}),
        (
            "bucket",
            {"AWS_ENDPOINT_URL": "http://a.test", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"},
        ),
    ],
)
def test_addresses_are_botocores(probe, files, models, monkeypatch, bucket, variables):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for name, value in {**KEYS, **variables}.items():
        monkeypatch.setenv(name, value)

    class Built(Exception):
        pass

    def stop_before_sending(request, **_):
        raise Built(request.url)

    session = botocore.session.Session()
    session.register_component("data_loader", models)
    session.register("before-sign.s3", stop_before_sending)
    client = session.create_client("s3")
    client._endpoint.http_session = None  # so that nothing can be sent, come what may
    with pytest.raises(Built) as built:
        client.get_object(Bucket=bucket, Key="a/b.dlpk")
    assert request_of(probe, f"s3://{bucket}/a/b.dlpk")[0] == str(built.value)


def test_files_as_people_write_them(probe, files):
    plain = "[default]\nregion=eu-west-1\naws_access_key_id=A\naws_secret_access_key=hush\n"
    files(plain, "")
    wanted = request_of(probe, "s3://bucket/a")
    assert "Credential=A/20231114/eu-west-1/" in wanted[1]["Authorization"]
    files(
        "\ufeff; mine\r\n[ profile default ] # c\r\n\tREGION = eu-west-1 # Ireland\r\n\r\n"
        "\taws_access_key_id = A \r\n\taws_secret_access_key\t=\thush",
        "",
    )
    assert request_of(probe, "s3://bucket/a") == wanted
    files("", "")
    variables = {"AWS_ACCESS_KEY_ID": "A\n", "AWS_SECRET_ACCESS_KEY": "hush\n"}
    regions = {"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "us-east-2"}
    assert request_of(probe, "s3://bucket/a", **variables, **regions) == wanted


def test_requests_go_unsigned_without_keys_or_on_demand(probe, files):
    assert not request_of(probe, "s3://bucket/a", AWS_PROFILE="path")[1]
    assert not request_of(probe, "s3://bucket/a", AWS_PROFILE="sso", AWS_NO_SIGN_REQUEST="YES")[1]


def process(output):
    return f"[default]\ncredential_process = echo '{json.dumps(output)}'"


GOOD = {"Version": 1, "AccessKeyId": "A", "SecretAccessKey": "hush"}


@pytest.mark.parametrize(
    "config, variables, words",
    [
        (CONFIG, {"AWS_PROFILE": "role"}, "aws configure export-credentials --profile role"),
        (CONFIG, {"AWS_PROFILE": "sso"}, "signs in by sso_role_name"),
        ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, "AWS_WEB_IDENTITY_TOKEN_FILE"),
        ("[work]", {"AWS_PROFILE": "work"}, "has no [profile work]"),
        ("", {"AWS_ACCESS_KEY_ID": "hush"}, "gives no secret access key"),
        ("", {**KEYS, "AWS_SESSION_TOKEN": "hush\r\nX: y"}, "a character that no key has"),
        ("", {"AWS_REGION": "a.test/"}, "no AWS region"),
        ("", {"AWS_ENDPOINT_URL": "store.test:9000"}, "not of the form"),
        ("", {"AWS_ENDPOINT_URL": "https://a:hush@store.test"}, "not of the form"),
        ("[default]\nhush\n", {}, "config: line 2"),
        ("[default]\ncredential_process = sh -c 'echo hush; exit 7'", {}, "status 7"),
        ("[default]\ncredential_process = ./absent hush", {}, "cannot start it"),
        ("[default]\ncredential_process = echo 'hush", {}, "quote is not closed"),
        (process({**GOOD, "Version": 2}), {}, '"Version": 1'),
        (process({**GOOD, "Expiration": "2001-01-01T00:00:00Z"}), {}, "have expired"),
        (process({**GOOD, "Expiration": "soon"}), {}, "no time"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_settings_have_a_remedy(probe, files, config, variables, words):
    files(config)
    assert words in probe.failure("s3://bucket/a", "sign", **variables)


def test_a_credential_process_that_hangs_is_ended(probe, files):
    files("[default]\ncredential_process = sleep 600")
    assert "did not end" in probe.failure("s3://bucket/a", DLPK_HTTP_TIMEOUT=0.01)


# What S3 does and SeaweedFS does not, played by nginx.
LOCATIONS = """
    location /moved/ {
        if ($http_authorization !~ /eu-north-1/) { add_header x-amz-bucket-region eu-north-1 always; return 301; }
        alias ROOT/;
    }
    location /hinted/ {
        if ($http_authorization !~ /eu-north-1/) { return 400 "<Error><Region>eu-north-1</Region></Error>"; }
        alias ROOT/;
    }
    location /elsewhere/ { return 307 OTHER_URL/data; }
    location /any/ { alias ROOT/; }
    location /strict/ {
        if ($http_authorization ~ =OLD/) { return 400 "<Code>ExpiredToken</Code><Token>hush</Token>"; }
        alias ROOT/;
    }
    location = /endless { return 200 "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></ListBucketResult>"; }
    location ~ ^/coded/(.*) { return 400 "<Error><Code>$1</Code></Error>"; }
    location = /console { return 200 "<html>"; }
"""  # noqa: E501


@pytest.fixture(scope="module")
def store(tmp_path_factory, content):
    root = tmp_path_factory.mktemp("store")
    (root / "data").write_bytes(content)
    locations = LOCATIONS.replace("ROOT", str(root))
    with Nginx(root, tmp_path_factory.mktemp("nginx"), locations) as server:
        yield server


@pytest.mark.parametrize("bucket, status", [("moved", 301), ("hinted", 400)])
def test_a_buckets_region_is_learnt_once(probe, store, content, bucket, status):
    store.take_requests()
    assert probe.read(f"s3://{bucket}/data", AWS_ENDPOINT_URL=store.url, **KEYS) == content
    assert [r["status"] for r in store.take_requests()] == [status] + [206] * 6


@pytest.mark.parametrize(
    "code, tries, words",
    [
        ("ThrottlingException", 2, "overloaded"),
        ("RequestLimitExceeded", 2, "overloaded"),
        ("IllegalLocationConstraintException", 1, "AWS_REGION"),
    ],
)
def test_the_code_decides_whether_a_bad_request_is_made_again(probe, store, code, tries, words):
    store.take_requests()
    message = probe.failure(f"s3://coded/{code}", AWS_ENDPOINT_URL=store.url, DLPK_HTTP_RETRIES=1)
    assert words in message and len(store.take_requests()) == tries


def test_signatures_and_tokens_stay_with_the_endpoint(probe, store, content):
    store.take_requests()
    variables = {**KEYS, "AWS_SESSION_TOKEN": "hush", "AWS_ENDPOINT_URL": store.url}
    assert probe.read("s3://elsewhere/data", **variables) == content
    first, *others = store.take_requests()
    assert "Signature=" in first["headers"] and first["headers"].endswith("hush")
    assert {(r["port"], r["headers"]) for r in others} == {(store.other_port, "")}


def test_an_endpoint_with_its_own_authority(probe, store, content):
    variables = {"AWS_ENDPOINT_URL": store.secure_url, "AWS_CA_BUNDLE": store.certificate}
    assert probe.read("s3://any/data", **variables) == content


def test_that_authority_is_not_trusted_for_other_urls(dlpack, store):
    variables = {"AWS_ENDPOINT_URL": store.secure_url, "AWS_CA_BUNDLE": str(store.certificate)}
    variables["SSL_CERT_FILE"] = ""  # leaves the other URL to the defaults of libcurl
    done = dlpack("info", "s3://any/data", f"{store.secure_url}/none/", status=1, env=variables)
    assert "certificate cannot be checked" in done.stderr


@pytest.mark.parametrize("bucket", ["endless", "console"])
def test_a_false_listing_is_refused(probe, store, bucket):
    message = probe.failure(f"s3://{bucket}/", "list", AWS_ENDPOINT_URL=store.url)
    assert "no whole S3 listing" in message


def test_keys_are_renewed_once_before_they_expire(probe, store, files, content, tmp_path):
    script, calls = tmp_path / "keys.sh", tmp_path / "calls"
    script.write_text(
        f"""echo >> {calls}; n=$(wc -l < {calls}); life=$((n == 1 ? 6 : 3600))
        printf '{{"Version": 1, "AccessKeyId": "K%s", "SecretAccessKey": "hush", "Expiration": "%s"}}' \
            $n $(date -u -d "+$life seconds" +%FT%TZ)"""  # noqa: E501
    )
    files(f"[default]\ncredential_process = sh {script}")
    store.take_requests()
    options = {"AWS_ENDPOINT_URL": store.url, "meanwhile": lambda: time.sleep(3)}
    assert probe.read("s3://any/data", 5, **options) == content
    used = [r["headers"].split("=")[1][:2] for r in store.take_requests()]
    assert used[0] == "K1" and "K2" in used and calls.read_text() == "\n\n"


def test_keys_are_looked_for_again_when_the_server_calls_them_expired(probe, store, files, content):
    files("", "[default]\naws_access_key_id = OLD\naws_secret_access_key = hush")
    message = probe.failure("s3://strict/data", AWS_ENDPOINT_URL=store.url)
    assert "session has expired" in message and "profile 'default'" in message
    renew = "sed -i s/OLD/NEW/ $0"
    keys = os.path.expanduser("~/keys.json")
    with open(keys, "w") as out:
        json.dump({**GOOD, "AccessKeyId": "OLD"}, out)
    files(f"[default]\ncredential_process = sh -c 'cat $0; {renew}' {keys}", "")
    assert probe.read("s3://strict/data", AWS_ENDPOINT_URL=store.url) == content
