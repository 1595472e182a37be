"""Clients of the Loftline service: a live link for controllers, and the REST calls. See docs/client.md."""

from loftline_client.errors import Backlog, Disconnected, NoEstimate, Rejected, ServiceError
from loftline_client.link import Link, connect
from loftline_client.reply import Reply
from loftline_client.rest import Client

__all__ = ["Backlog", "Client", "Disconnected", "Link", "NoEstimate", "Rejected", "Reply", "ServiceError", "connect"]
