"""HTTP and WebSocket handlers. Every path starts with the access token, and the page uses only relative URLs."""

import asyncio
import json
import logging
import secrets
from contextlib import suppress
from enum import StrEnum
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import jinja2
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler

from tcnbr_tui.errors import AccessError, NotFoundError, OptionError, OutputError, UserError
from tcnbr_tui.web.client_registry import ClientRegistry
from tcnbr_tui.web.client_session import ClientSession, CloseReason, close_websocket
from tcnbr_tui.web.config import ServerConfig
from tcnbr_tui.web.connection import DOWNLOAD_DIRECTORY_NAME, ClientIdentity, ConnectionParams, UrlParams
from tcnbr_tui.web.database import ClientRecord, ServerRun
from tcnbr_tui.web.redaction import redact_message
from tcnbr_tui.web.session_pool import SessionPool
from tcnbr_tui.web.textual_serve_adapter import WorkerChannel, get_terminal_asset_directory
from tcnbr_tui.web.validation import parse_student_name, parse_terminal_size, parse_url_params

logger = logging.getLogger(__name__)

SESSION_COOKIE_NAME = "tcnbr-session"

_PAGE_DIRECTORY = Path(__file__).with_name("page")
_MAX_MESSAGE_BYTES = 2**14
# Up to this size, a longer message is dropped and the connection stays open. page.js explains the close beyond it.
_MAX_FRAME_BYTES = 2**20
_LONG_PASTE_REASON = f"That paste was ignored, because it exceeds {_MAX_MESSAGE_BYTES // 1024} KB."
_INVALID_TOKEN_TEXT = "This link is incomplete or has been replaced. Ask for the current, complete link."
_HEARTBEAT_SECONDS = 20
# Far above the rate of typing and mouse movement. Excess input waits in the sender's own socket buffer.
_MAX_INPUT_BYTES_PER_SECOND = 20_000
_ESCAPE_CHARACTER = "\x1b"
_KITTY_ESCAPE_KEY = b"\x1b[27u"
_SECURITY_HEADERS = {
    # The terminal generates inline styles.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "tcnbr-tui",
}


class _PageView(StrEnum):
    """The values of `view` in page/index.html."""

    TERMINAL = "terminal"
    NAME_FORM = "name"
    NOTICE = "notice"


class RequestRouter:
    """Authorizes requests and routes them to client sessions.

    Args:
        pool: Runs the sessions.
        registry: Identifies the clients.
        config: What the server offers.
        run: Holds the access token, which is the first path segment of every URL.
        database_path: The database in which workers store their clients' work.
    """

    def __init__(
        self, pool: SessionPool, registry: ClientRegistry, config: ServerConfig, run: ServerRun, database_path: Path
    ) -> None:
        self._access_token = run.access_token
        self._run_number = run.number
        self._database_path = database_path
        self._registry = registry
        self._pool = pool
        self._config = config
        self._collects_submissions = config.submission_directory is not None
        self._page_title = "tcnbr-tui" if config.lesson is None else config.lesson.title
        template_text = (_PAGE_DIRECTORY / "index.html").read_text(encoding="utf-8")
        self._page_template = jinja2.Template(template_text, autoescape=True)

    def create_application(self) -> web.Application:
        """Return an aiohttp application with all routes behind the token and origin checks."""
        application = web.Application(middlewares=[self._authorize_request], client_max_size=_MAX_MESSAGE_BYTES)
        application.on_response_prepare.append(_add_security_headers)
        root = f"/{self._access_token}"
        application.add_routes(
            [
                web.get(root, self._redirect_to_page),
                web.get(f"{root}/", self._handle_page),
                web.post(f"{root}/", self._handle_name_form),
                web.post(f"{root}/resume", self._handle_resume_form),
                web.get(f"{root}/resume", self._redirect_to_sibling_page),
                web.post(f"{root}/new-session", self._handle_new_session),
                web.get(f"{root}/socket", self._handle_websocket),
                web.get(root + r"/download/{name:\w+\.\w+}", self._handle_download),
                web.static(f"{root}/terminal", get_terminal_asset_directory()),
                web.static(f"{root}/page", _PAGE_DIRECTORY),
            ]
        )
        return application

    @web.middleware
    async def _authorize_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        raw_path = request.raw_path.partition("?")[0]
        first_segment = raw_path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(first_segment.encode(errors="replace"), self._access_token.encode()):
            raise web.HTTPForbidden(text=_INVALID_TOKEN_TEXT)
        # A browser sets the Origin header itself, so a page on another site cannot forge it.
        origin = request.headers.get("Origin")
        if origin is not None and not _is_same_origin(origin, request.host):
            raise web.HTTPForbidden(text="This server does not accept cross-origin requests.")
        try:
            return await handler(request)
        except OutputError as error:
            logger.warning("%s", error)
            message = "The server cannot store your work at the moment. Notify whoever sent you the link."
            return self._render_page(_PageView.NOTICE, message, HTTPStatus.SERVICE_UNAVAILABLE)

    async def _redirect_to_page(self, request: web.Request) -> web.Response:
        return _create_redirect(f"{self._access_token}/", request)

    async def _redirect_to_sibling_page(self, request: web.Request) -> web.Response:
        return _create_redirect("./", request)

    async def _handle_page(self, request: web.Request) -> web.Response:
        self._parse_query(request)
        client = await self._find_client(request)
        if not self._pool.has_capacity(None if client is None else client.id):
            return self._render_page(_PageView.NOTICE, self._pool.rejection_reason, HTTPStatus.SERVICE_UNAVAILABLE)
        if client is None and self._collects_submissions:
            return self._render_name_form(request)
        response = self._render_page(_PageView.TERMINAL, client=client)
        if client is None and not self._registry.is_pending(_get_session_key(request)):
            _set_session_cookie(request, response, self._registry.issue_pending_key())
        return response

    async def _handle_name_form(self, request: web.Request) -> web.Response:
        response = _create_redirect("./", request)
        if not self._collects_submissions or await self._find_client(request) is not None:
            return response
        try:
            student_name = parse_student_name(await _read_form_field(request, "name"))
            _set_session_cookie(request, response, await self._registry.register_student(student_name))
        except OptionError as error:
            return self._render_name_form(request, str(error), HTTPStatus.BAD_REQUEST)
        except AccessError as error:
            return self._render_name_form(request, str(error), HTTPStatus.SERVICE_UNAVAILABLE)
        return response

    async def _handle_resume_form(self, request: web.Request) -> web.Response:
        response = _create_redirect("./", request)
        if not self._collects_submissions:
            return response
        typed_code = await _read_form_field(request, "code")
        try:
            session_key = await self._registry.resume_student(typed_code, request.remote or "")
        except NotFoundError as error:
            return self._render_name_form(request, str(error), HTTPStatus.BAD_REQUEST, has_code_focus=True)
        except AccessError as error:
            return self._render_name_form(request, str(error), HTTPStatus.TOO_MANY_REQUESTS, has_code_focus=True)
        _set_session_cookie(request, response, session_key)
        return response

    async def _handle_new_session(self, request: web.Request) -> web.Response:
        """Delete the session cookie, so that the next student at a shared computer gets a new session."""
        response = _create_redirect("./", request)
        response.del_cookie(SESSION_COOKIE_NAME, path="")
        return response

    async def _handle_download(self, request: web.Request) -> web.FileResponse:
        client = await self._find_client(request)
        session = None if client is None else self._pool.find_session(client.id)
        file_name = request.match_info["name"]
        if session is not None:
            # Match against the directory listing, so that no path is ever built from the request.
            for path in (session.directory / DOWNLOAD_DIRECTORY_NAME).glob("*"):
                if path.name == file_name:
                    disposition = f'attachment; filename="{file_name}"'
                    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
                    return web.FileResponse(path, headers=headers)
        raise web.HTTPNotFound(text="This session has exported no such file.")

    async def _handle_websocket(self, request: web.Request) -> web.WebSocketResponse:
        url_params = self._parse_query(request)
        terminal_size = parse_terminal_size(request.query.get("width"), request.query.get("height"))
        websocket = web.WebSocketResponse(heartbeat=_HEARTBEAT_SECONDS, max_msg_size=_MAX_FRAME_BYTES)
        await websocket.prepare(request)

        try:
            client = await self._registry.admit_client(_get_session_key(request))
        except (AccessError, OutputError) as error:
            logger.info("A client was not admitted: %s", error)
            await close_websocket(websocket, CloseReason.CLIENT_LIMIT)
            return websocket
        if client is None:
            await close_websocket(websocket, CloseReason.MISSING_COOKIE)
            return websocket
        identity = ClientIdentity(self._database_path, self._run_number, client.id, client.student_name)
        session = await self._pool.acquire_slot(websocket, ConnectionParams(identity, url_params, terminal_size))
        if session is None:
            await close_websocket(websocket, self._pool.rejection_reason)
            return websocket
        try:
            await _relay_input(websocket, session)
        finally:
            session.detach_websocket(websocket)
        return websocket

    async def _find_client(self, request: web.Request) -> ClientRecord | None:
        return await self._registry.find_client(_get_session_key(request))

    def _parse_query(self, request: web.Request) -> UrlParams:
        try:
            return parse_url_params(request.query, self._config)
        except UserError as error:
            raise web.HTTPBadRequest(text=redact_message(str(error))) from error

    def _render_name_form(
        self,
        request: web.Request,
        message: str = "",
        status: HTTPStatus = HTTPStatus.OK,
        *,
        has_code_focus: bool = False,
    ) -> web.Response:
        query = request.rel_url.raw_query_string
        return self._render_page(_PageView.NAME_FORM, message, status, query=query, has_code_focus=has_code_focus)

    def _render_page(
        self, view: _PageView, message: str = "", status: HTTPStatus = HTTPStatus.OK, **variables: object
    ) -> web.Response:
        html = self._page_template.render(
            title=self._page_title,
            view=view,
            message=message,
            collects_submissions=self._collects_submissions,
            **variables,
        )
        return web.Response(text=html, content_type="text/html", status=status, headers={"Cache-Control": "no-store"})


def _get_session_key(request: web.Request) -> str:
    return request.cookies.get(SESSION_COOKIE_NAME, "")


def _set_session_cookie(request: web.Request, response: web.Response, session_key: str) -> None:
    is_tls = request.headers.get("X-Forwarded-Proto") == "https"
    # Without a Path attribute the cookie is scoped to the token's path, so no other server on this host gets it.
    response.set_cookie(SESSION_COOKIE_NAME, session_key, path="", httponly=True, samesite="Lax", secure=is_tls)


async def _read_form_field(request: web.Request, field_name: str) -> str:
    """Return "" if the field is absent, or the request body is malformed or declares an unknown character set."""
    try:
        form = await request.post()
    except (ValueError, LookupError):
        return ""
    return str(form.get(field_name, ""))


async def _relay_input(websocket: web.WebSocketResponse, session: ClientSession) -> None:
    """Forward text messages to the session's worker, rate-limited, until `websocket` closes."""
    async for message in websocket:
        worker = session.worker
        if message.type is not WSMsgType.TEXT or session.websocket is not websocket or worker is None:
            continue
        if len(message.data) > _MAX_MESSAGE_BYTES:
            await worker.send_input_rejection(_LONG_PASTE_REASON)
        else:
            # Malformed JSON raises ValueError, and deeply nested JSON raises RecursionError.
            with suppress(ValueError, RecursionError):
                await _dispatch_message(json.loads(message.data), session, worker)
        await asyncio.sleep(min(len(message.data), _MAX_MESSAGE_BYTES) / _MAX_INPUT_BYTES_PER_SECOND)


async def _dispatch_message(payload: object, session: ClientSession, worker: WorkerChannel) -> None:
    """Forward terminal input and resize messages, and drop all others."""
    match payload:
        case ["stdin", str(keys)]:
            session.record_activity()
            await worker.send_input(_encode_keys(keys))
        case ["resize", {"width": width, "height": height}]:
            await worker.send_terminal_size(*parse_terminal_size(width, height))


def _encode_keys(keys: str) -> bytes:
    # A browser sends complete key sequences, so a lone ESC is the Escape key. Its unambiguous encoding spares the
    # worker from waiting for the rest of an escape sequence.
    if keys == _ESCAPE_CHARACTER:
        return _KITTY_ESCAPE_KEY
    return keys.encode(errors="replace")


def _is_same_origin(origin: str, host: str) -> bool:
    try:
        return urlsplit(origin).netloc.lower() == host.lower()
    except ValueError:
        return False


def _create_redirect(location: str, request: web.Request) -> web.Response:
    """Redirect to the relative URL `location`, preserving the query string of `request`."""
    query = request.rel_url.raw_query_string
    if query:
        location = f"{location}?{query}"
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})


async def _add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SECURITY_HEADERS)
