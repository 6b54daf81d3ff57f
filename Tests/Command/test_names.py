"""Subjects and alternative names give what `openssl req` gives, or a word about the difference."""

import shlex

import formats
import pytest
from cryptography import x509


@pytest.fixture
def request_for(sh):
    sh("hwkey key create k; openssl genpkey -algorithm EC -pkeyopt group:P-256 -out soft.pem")

    def contents(pem):
        request = x509.load_pem_x509_csr(pem)
        return request.subject.public_bytes(), [extension.value.public_bytes() for extension in request.extensions]

    def make(ours, theirs):
        """Checks that the two give the same request, and returns what we said."""
        ours, theirs = ([shlex.quote(word) for word in pair] for pair in (ours, theirs))
        status, output, errors = sh.run(f"hwkey csr k --subject {ours[0]} --san {ours[1]}")
        expected = sh(f"openssl req -new -utf8 -key soft.pem -subj {theirs[0]} -addext subjectAltName={theirs[1]}")
        assert status == 0 and contents(output) == contents(expected), (ours, errors)
        return errors

    return make


def test_openssls_spellings_give_openssls_request(request_for):
    for names in [
        "DNS.1:a.example,DNS.2:b.example,IP.1:192.0.2.1,email.0:me@example.com",
        "DNS:a.example,URI:spiffe://example/web",
        "URI:spiffe://example/web, URI:https://b.example/, DNS:web.example",
        "URI:urn:a:b,DNS:*.example, IP:2001:db8::1",
        "DNS : a.example",
    ]:
        assert request_for(("/CN=x", names), ("/CN=x", names)) == ""
    for subject in [r"/C=DE/O=C\+\+ \/ Ltd, Inc/CN=ü/", "/DC=org/DC=example/emailAddress=a@b.example/2.5.4.5=1"]:
        assert request_for((subject, "DNS:a"), (subject, "DNS:a")) == ""
    for ours, theirs in [
        ("subjectAltName = DNS:a.example", "DNS:a.example"),
        ("DNS.1 = a.example", "DNS:a.example"),
        ("DNS:a.example, IP Address:192.0.2.1", "DNS:a.example,IP:192.0.2.1"),
        ("tel:123,dns.example", "URI:tel:123,DNS:dns.example"),
    ]:
        assert request_for(("/CN=x", ours), ("/CN=x", theirs)) == ""


def test_a_difference_from_openssl_is_named(sh, request_for):
    for ours, theirs, warning in [
        (("/CN=x", "web.example:443"), ("/CN=x", "DNS:web.example"), "has no port"),
        (("/CN=x", "dns.example:53"), ("/CN=x", "DNS:dns.example"), "has no port"),
        (("/CN=x", "192.0.2.1:443,[::1]:80"), ("/CN=x", "IP:192.0.2.1,IP:::1"), "has no port"),
        (("/CN=x", "DSN:a.example"), ("/CN=x", "URI:DSN:a.example"), "taken for a URI"),
        (("/CN=x", "db:5432"), ("/CN=x", "URI:db:5432"), "taken for a URI"),
        (("/CN=x", "critical,DNS:a"), ("/CN=x", "DNS:critical,DNS:a"), "taken for a host"),
        (("/CN=a+OU=b", "a"), (r"/CN=a\+OU=b", "DNS:a"), "second attribute"),
        (("/CN =a", "a"), ("/CN=a", "DNS:a"), "OpenSSL would leave out"),
    ]:
        assert warning in request_for(ours, theirs)
    sh.says("hwkey csr k --subject /CN=x --san URI:spiffe://a/b,DNS:c", "OpenSSL would start another name")
    for name, reason in [
        ("RID:1.2.3", "only OpenSSL writes"),
        ("'otherName:1.2.3;UTF8:x'", "only OpenSSL writes"),
        ("dirName.1:section", "only OpenSSL writes"),
        ("email:copy", "from the subject"),
        ("@alt_names", "section"),
    ]:
        sh.says(f"hwkey csr k --subject /CN=x --san {name}", reason, 2)


def test_a_challenge_password_is_written_as_openssl_writes_it(sh):
    sh("hwkey key create k; openssl genpkey -algorithm EC -pkeyopt group:P-256 -out soft.pem")
    sh.write("password", "pä ss\r\n")
    sh.write("cnf", "[req]\nprompt=no\ndistinguished_name=dn\nattributes=a\n[dn]\nCN=x\n[a]\nchallengePassword=pä ss\n")
    sh("hwkey csr k --subject /CN=x --san a.example --challenge-password-file password -o ours")
    theirs = sh("openssl req -new -utf8 -key soft.pem -config cnf -addext subjectAltName=DNS:a.example")
    ours, theirs = (x509.load_pem_x509_csr(pem) for pem in (sh.read("ours"), theirs))
    # What follows the key.
    attributes = [
        request.tbs_certrequest_bytes.split(formats.point(request.public_key()))[1] for request in (ours, theirs)
    ]
    assert ours.is_signature_valid and attributes[0] == attributes[1] and "pä ss".encode() in attributes[0]
    assert (sh.folder / "ours").stat().st_mode & 0o777 == 0o600
    sh.says("hwkey csr k --subject /CN=x --challenge-password-file -", "255 bytes", 2, b"x" * 256)
