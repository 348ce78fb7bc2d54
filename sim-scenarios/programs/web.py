"""HTTP requests, over one lasting connection to each host."""

from http.client import HTTPConnection, HTTPException

connections: dict[str, HTTPConnection] = {}


def request(host: str, method: str, path: str, body: bytes | None = None) -> bytes:
    """Gives the body of a reply with status 200, and raises OSError for all else."""
    connection = connections.pop(host, None) or HTTPConnection(host, timeout=0.3)
    try:
        connection.request(method, path, body)
        response = connection.getresponse()
        content = response.read()
    except HTTPException as error:
        raise OSError(error) from error
    connections[host] = connection
    if response.status != 200:
        raise OSError(f"{response.status} {content.decode()}")
    return content
