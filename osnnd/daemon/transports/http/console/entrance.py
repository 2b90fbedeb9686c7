"""Logging in and out, and the pulse by which an open page knows that it is still true."""

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from osnnd.daemon.transports.http.console.call import Call, Routes, Site
from osnnd.daemon.transports.http.logins import LOGIN_SECONDS


async def log_in(site: Site, request: Request) -> Response:
    purpose = request.headers.get("sec-purpose") or request.headers.get("purpose")
    if request.method == "HEAD" or purpose:
        return Response(status_code=204)  # a prefetch or a preview must not use the link up
    response = RedirectResponse("/", 303, site.renderer.headers)
    if secret := site.logins.log_in(
        request.query_params.get("code", ""), request.scope["peer"].user
    ):
        site.logins.log_out(request)
        # With Strict, a link that was clicked on another site would arrive without its cookie.
        response.set_cookie(
            site.logins.cookie,
            secret,
            LOGIN_SECONDS,
            secure=request.url.scheme == "https",
            httponly=True,
            samesite="lax",
        )
    elif not site.logins.find(request):
        return site.renderer.response("logged_out.html", 401, why="link")
    return response


def logged_out(site: Site, request: Request) -> Response:
    why = "ended" if site.logins.cookie in request.cookies else "never"
    return site.renderer.response("logged_out.html", 401, why=why)


async def log_out(call: Call) -> Response:
    call.site.logins.log_out(call.request)
    response = RedirectResponse("/", 303)
    response.delete_cookie(call.site.logins.cookie, httponly=True)
    return response


async def pulse(call: Call) -> Response:
    """The loop answers it, so one that hangs shows too."""
    bridge = call.site.bridge
    return JSONResponse({"model": await bridge.on_loop(lambda: bridge.host.pipeline.model_id)})


ROUTES: Routes = [("POST", "/logout", log_out), ("GET", "/pulse", pulse)]
