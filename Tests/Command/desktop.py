"""A desktop's parts: real buses, and a stand-in for logind."""

import contextlib
import os
import select
import threading

from jeepney import (
    DBusAddress,
    HeaderFields,
    MessageType,
    message_bus,
    new_error,
    new_method_call,
    new_method_return,
    new_signal,
)
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg
from support import eventually

SERVICE = "/org/freedesktop/secrets"
DEFAULT = f"{SERVICE}/aliases/default"
CONFIGURATION = """<busconfig><type>session</type><listen>unix:path={path}</listen><auth>EXTERNAL</auth>{services}
<limit name="max_replies_per_connection">1000000</limit><limit name="max_incoming_bytes">1000000000</limit>
<limit name="max_outgoing_bytes">1000000000</limit><limit name="max_message_size">1000000000</limit>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*" eavesdrop="true"/>
<allow eavesdrop="true"/></policy></busconfig>"""


def start_bus(shell, name, services=()):
    """Returns its address. It starts no programs but those in the folders `services`."""
    path = shell.folder / name
    folders = "".join(f"<servicedir>{folder}</servicedir>" for folder in services)
    shell.write(f"{name}.conf", CONFIGURATION.format(path=path, services=folders))
    daemon = shell.start(f"exec dbus-daemon --nofork --config-file {name}.conf --print-address 2>{name}.log")
    assert daemon.stdout.readline()
    return f"unix:path={path}"


def start_session(shell, options=""):
    log = shell.folder / "session.log"
    log.unlink(missing_ok=True)
    session = shell.start(f"exec hwkey session {options} 2>{log}")
    eventually(lambda: "ready" in log.read_text() or session.poll() is not None)
    assert session.poll() is None, log.read_text()
    return session


def start_gnome_keyring(shell):
    keyring = shell.start("exec gnome-keyring-daemon --foreground --unlock --components secrets <pin >/dev/null 2>&1")
    with Caller(shell) as caller:
        eventually(caller.has_secret_service)
    return keyring


class Caller:
    """A client of the Secret Service that sends just what it is told to."""

    def __init__(self, shell):
        self.bus = open_dbus_connection(shell.environment["DBUS_SESSION_BUS_ADDRESS"], enable_fds=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.bus.close()

    def message(self, path, method, signature=None, *arguments):
        interface, name = method.rsplit(".", 1)
        interface = f"org.freedesktop.{interface}" if "." in interface else f"org.freedesktop.Secret.{interface}"
        return new_method_call(DBusAddress(path, "org.freedesktop.secrets", interface), name, signature, arguments)

    def __call__(self, *call):
        return unwrap_msg(self.bus.send_and_get_reply(self.message(*call), timeout=60))

    def error(self, *call):
        reply = self.bus.send_and_get_reply(self.message(*call), timeout=60)
        return reply.header.fields.get(HeaderFields.error_name, "").rsplit(".", 1)[-1]

    def get(self, path, interface, name):
        return self(path, "DBus.Properties.Get", "ss", f"org.freedesktop.Secret.{interface}", name)[0][1]

    def open(self):
        return self(SERVICE, "Service.OpenSession", "sv", "plain", ("s", ""))[1]

    def creation(self, session, attributes, value=b"value", collection=DEFAULT, kind="text/plain"):
        properties = {"org.freedesktop.Secret.Item.Attributes": ("a{ss}", attributes)}
        return collection, "Collection.CreateItem", "a{sv}(oayays)b", properties, (session, b"", value, kind), True

    def search(self, attributes):
        return self(SERVICE, "Service.SearchItems", "a{ss}", attributes)

    def signal(self, member):
        while True:
            message = self.bus.receive(timeout=60)
            if message.header.fields.get(HeaderFields.member) == member:
                return message.body

    def complete(self, prompt):
        self.bus.send(self.message(prompt, "Prompt.Prompt", "s", ""))
        dismissed, (_, result) = self.signal("Completed")
        return dismissed, result

    def has_secret_service(self):
        return self.bus.send_and_get_reply(message_bus.NameHasOwner("org.freedesktop.secrets")).body[0]


class BusService:
    """Takes a name on a bus, and passes each call to `answer_call`."""

    def serve(self, address, name):
        self.bus = open_dbus_connection(address, enable_fds=True)
        self.bus.send_and_get_reply(message_bus.RequestName(name))
        threading.Thread(target=self.receive_calls, daemon=True).start()

    def receive_calls(self):
        with contextlib.suppress(OSError), self.bus:
            while True:
                call = self.bus.receive()
                if call.header.message_type == MessageType.method_call:
                    self.answer_call(call, call.header.fields[HeaderFields.member])


class Logind(BusService):
    """Has two sessions of this user's, of which one is a cron job's, and one of another user's."""

    PATH = "/org/freedesktop/login1"

    def __init__(self, address):
        user = os.geteuid()
        self.sessions = {"own": (user, "user"), "cron": (user, "background"), "other": (user + 1, "user")}
        self.states, self.inhibitors, self.listings = {}, [], 0
        self.serve(address, "org.freedesktop.login1")

    def answer_call(self, call, member):
        if member == "Inhibit":
            reading, writing = os.pipe()
            self.bus.send(new_method_return(call, "h", (writing,)))
            os.close(writing)
            self.inhibitors.append(reading)
        elif member == "ListSessions":
            # One is always gone by the time it is asked about, as any session may be.
            listed = {**self.sessions, "ended": (os.geteuid(), "user")}
            rows = [(name, user, "", "", f"{self.PATH}/session/{name}") for name, (user, _) in listed.items()]
            self.bus.send(new_method_return(call, "a(susso)", (rows,)))
            self.listings += 1
        elif session := self.sessions.get(name := call.header.fields[HeaderFields.path].rsplit("/", 1)[1]):
            facts = {"Class": ("s", session[1]), "State": ("s", self.states.get(name, "active"))}
            self.bus.send(new_method_return(call, "a{sv}", (facts,)))
        else:
            self.bus.send(new_error(call, "org.freedesktop.DBus.Error.UnknownObject"))

    def emit(self, path, member, signature=None, *values):
        interface, name = member.rsplit(".", 1)
        sender = DBusAddress(self.PATH + path, interface=f"org.freedesktop.{interface}")
        self.bus.send(new_signal(sender, name, signature, values))

    def hint_locked(self, session):
        changes = ("org.freedesktop.login1.Session", {"LockedHint": ("b", True)}, [])
        self.emit(f"/session/{session}", "DBus.Properties.PropertiesChanged", "sa{sv}as", *changes)

    def remove(self, session):
        del self.sessions[session]
        self.emit("", "login1.Manager.SessionRemoved", "so", session, f"{self.PATH}/session/{session}")

    def may_sleep(self):
        return all(select.select([reading], [], [], 0)[0] for reading in self.inhibitors)


class Polkit(BusService):
    """Gives `answer` to each dialog, and keeps what it was asked. Without an answer the dialog stays open."""

    YES, WRONG, NO_AGENT = (True, False, {}), (False, False, {}), (False, True, {})
    CANCELLED = (False, False, {"polkit.dismissed": "true"})

    def __init__(self, address):
        self.answer, self.unasked, self.dialogs, self.closed = self.YES, self.NO_AGENT, [], 0
        self.serve(address, "org.freedesktop.PolicyKit1")

    def answer_call(self, call, member):
        if member == "CancelCheckAuthorization":
            self.closed += 1
            self.bus.send(new_method_return(call))
        elif member == "CheckAuthorization":
            (_, self.subject), _, details, interacts, _ = call.body
            self.dialogs += [details] * interacts
            if answer := self.answer if interacts else self.unasked:
                self.bus.send(new_method_return(call, "(bba{ss})", (answer,)))
