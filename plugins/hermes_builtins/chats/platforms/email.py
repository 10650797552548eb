"""Email: IMAP in, SMTP out. The inbox is read by UID, from where it was left."""

import asyncio
import imaplib
import smtplib
import socket
import ssl
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import formatdate
from os import urandom
from typing import Any

from imapclient import SEEN, IMAPClient

from hermes import HermesError, Profile
from hermes.hooks import describe, invoke
from hermes_builtins.chats.api import Adapter, Inbox, Incoming, Outgoing, Undeliverable, setting
from hermes_builtins.chats.platforms.email_parser import as_oversized, is_automatic, sender_of, to_incoming
from hermes_builtins.chats.platforms.email_senders import is_authentic
from hermes_builtins.lib.hosts import LOOPBACK_NAMES

SECONDS = 60
MAX_MAIL_BYTES = 50_000_000
SEVEN_BIT = policy.SMTP.clone(cte_type="7bit")  # a server need not take more, and smtplib does not ask it


class Email(Adapter):
    max_length = 200_000

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._address = self._setting("address", "")
        self._password = profile.secrets.get("EMAIL_PASSWORD") or ""
        self._imap: Any = None

    def _setting(self, key: str, default: Any) -> Any:
        return setting(self._profile, "email", key, default)

    async def listen(self, inbox: Inbox) -> None:
        imap = self._imap = await invoke(self._open_imap)
        folder = await invoke(imap.select_folder, "INBOX")
        position = await inbox.position()
        if not position or position["validity"] != folder[b"UIDVALIDITY"]:  # what is there already is old
            first = folder.get(b"UIDNEXT") or max(await invoke(imap.search), default=0) + 1  # a server may omit it
            position = {"validity": folder[b"UIDVALIDITY"], "next": first}
            await inbox.remember(position)
        while True:
            await invoke(imap.noop)
            for uid in sorted(await invoke(imap.search, ["UID", f"{position['next']}:*"])):
                if uid < position["next"]:  # `N:*` always holds the newest message
                    continue
                message = await invoke(self._read, uid, f"{position['validity']}.{uid}")
                if message and await inbox.receive(message):
                    await invoke(imap.add_flags, [uid], [SEEN])
                position = position | {"next": uid + 1}
                await inbox.remember(position)
            await asyncio.sleep(self._setting("poll_interval", 15.0))

    def _open_imap(self) -> Any:
        host = self._setting("imap_host", "")
        port = self._setting("imap_port", 993)
        imap = IMAPClient(host, port, ssl=port == 993, ssl_context=ssl.create_default_context(), timeout=SECONDS)
        try:
            if port != 993 and host not in LOOPBACK_NAMES:  # a password may reach no other host without TLS
                imap.starttls(ssl.create_default_context())
            imap.login(self._address, self._password)
        except imaplib.IMAP4.error as error:
            imap.shutdown()
            raise HermesError(f"{host} refuses the login: {error} Check EMAIL_ADDRESS and EMAIL_PASSWORD.") from None
        return imap

    def _read(self, uid: int, fallback_id: str) -> Incoming | None:
        tell = self._profile.notify
        size = self._imap.fetch([uid], ["RFC822.SIZE"]).get(uid, {}).get(b"RFC822.SIZE", 0)
        section = "HEADER" if size > MAX_MAIL_BYTES else ""
        data = self._imap.fetch([uid], [f"BODY.PEEK[{section}]"]).get(uid, {}).get(f"BODY[{section}]".encode(), b"")
        is_trusting = self._setting("trust_from_header", False)
        server = self._setting("authserv_id", "")
        try:
            mail = message_from_bytes(data, policy=policy.default)
            if is_automatic(mail) or sender_of(mail) in ("", self._address.lower()):
                return None
            if is_trusting or is_authentic(mail, server):
                return as_oversized(mail, fallback_id, size) if section else to_incoming(mail, fallback_id)
            tell(
                f"Ignored an email from {sender_of(mail)}: your mail server does not confirm the sender. "
                "If it writes several Authentication-Results headers, name it in EMAIL_AUTHSERV_ID. "
                "If it writes none, set EMAIL_TRUST_FROM_HEADER=true."
            )
        except Exception as error:  # one broken email must not hold up all after it
            tell(f"An email cannot be read, and is left unread: {describe(error)}")
        return None

    async def send(self, message: Outgoing) -> str:
        mail = EmailMessage(SEVEN_BIT)
        thread = message.thread
        root, _, subject = thread.partition(" ") if thread.startswith("<") else ("", "", thread)
        id = f"<{message.key or urandom(12).hex()}@{self._address.rpartition('@')[2]}>"  # a repeat has the same
        first_line = message.file.name if message.file else message.text.strip().splitlines()[0][:70]
        headers = {"From": self._address, "To": message.chat, "Date": formatdate(localtime=True), "Message-ID": id}
        headers |= {"Subject": f"Re: {subject}" if root else subject or first_line, "Auto-Submitted": "auto-replied"}
        if root:
            headers |= {"In-Reply-To": root, "References": root}
        try:
            for name, value in headers.items():
                mail[name] = value
        except ValueError as error:
            raise Undeliverable(str(error)) from None
        mail.set_content(message.text)
        if file := message.file:
            main, _, sub = file.media_type.partition("/")
            mail.add_attachment(file.data, maintype=main, subtype=sub, filename=file.name)
        # To fold a line, Python encodes a long id as it would a subject, and then no mail program finds the thread.
        mail.policy = SEVEN_BIT.clone(max_line_length=998)
        await invoke(self._submit, mail)
        return id

    def _submit(self, mail: EmailMessage) -> None:
        host = self._setting("smtp_host", "")
        port = self._setting("smtp_port", 587)
        tls = ssl.create_default_context()
        secure = port == 465
        smtp = (
            smtplib.SMTP_SSL(host, port, timeout=SECONDS, context=tls)
            if secure
            else smtplib.SMTP(host, port, timeout=SECONDS)
        )
        try:
            if not secure and host not in LOOPBACK_NAMES:
                smtp.starttls(context=tls)
            smtp.login(self._address, self._password)
            _send_message(smtp, mail)
            with suppress(OSError):  # the mail is accepted, and must not be sent again
                smtp.quit()
        except smtplib.SMTPAuthenticationError as error:
            raise HermesError(f"{host} refuses the login: {_reason(error)} Check EMAIL_PASSWORD.") from None
        finally:
            smtp.close()

    async def aclose(self) -> None:
        if self._imap:
            with suppress(OSError):
                self._imap.socket().shutdown(socket.SHUT_RDWR)  # first, to wake a thread that is reading
            with suppress(OSError):
                await invoke(self._imap.shutdown)


def _send_message(smtp: smtplib.SMTP, mail: EmailMessage) -> None:
    """Send a mail, and raise `Undeliverable` if the server refuses it for good.

    Retrying such a mail would hold up all later mail to that address.
    """
    try:
        smtp.send_message(mail)
    except smtplib.SMTPNotSupportedError:
        raise Undeliverable(f"The mail server takes only ASCII addresses, and not {mail['To']}.") from None
    except smtplib.SMTPRecipientsRefused as error:
        if all(code >= 500 for code, _ in error.recipients.values()):
            raise Undeliverable(f"The mail server refuses {mail['To']}.") from None
        raise
    except (smtplib.SMTPDataError, smtplib.SMTPSenderRefused) as error:
        # The size is announced along with the sender, so that is where a mail is refused as too large.
        if error.smtp_code == 552 or (error.smtp_code >= 500 and isinstance(error, smtplib.SMTPDataError)):
            raise Undeliverable(f"The mail server refuses it: {_reason(error)}") from None
        raise


def _reason(error: smtplib.SMTPResponseException) -> str:
    words = error.smtp_error
    return f"{error.smtp_code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"
