"""Fixed limits, set above real use. Those that clients need too are in `loftline.wire`."""

MAX_HEAD_BYTES = 64 << 10  # of a request's line and headers, which anyone may send
MAX_BODY_BYTES = 64 << 20  # of any request but an upload, which goes to disk as it comes
MAX_BODY_NUMBERS = 1 << 22  # in a JSON body, where two bytes can cost fifty once decoded
MAX_BODY_BYTES_IN_FLIGHT = 256 << 20  # over all requests
MAX_REPLY_DERIVATIVES = 1 << 22  # Jacobian entries in one REST reply
MAX_NESTING = 16  # a spec needs four levels
MAX_BACKLOG_BYTES = 8 << 20  # of one model's samples that are not yet both stored and learnt
MAX_STREAM_NAMES = 4096  # whose sequence numbers a model remembers; above any number of connections
MAX_COMMANDS = 100  # the newest, which a model remembers for its live page
MAX_HTTP_CONNECTIONS = 4096  # twice the most websockets that can be allowed, which count among them
BODY_IDLE_SECONDS = 30.0  # a sender that stalls for this long gives up its share of memory
ROOM_SECONDS = 10.0  # how long a REST batch waits for room in the queue before it is refused
READY_SECONDS = 5.0  # how long a request waits for a starting server
