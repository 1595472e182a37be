#!/bin/sh
# Make a model, teach it Cm = -0.8 alpha - 0.5 de, and ask for its Jacobian.
set -eu
model="${1:-http://127.0.0.1:8750}/v1/models/example-pitch"

# The token goes in on standard input, since other users can read a command line.
call() {
    curl --silent --show-error --fail-with-body --write-out '\n' --header @- "$@" <<HEADER
Authorization: Bearer ${LOFTLINE_TOKEN:-}
HEADER
}

call -X PUT "$model" -d '{
    "inputs": {"alpha": {"range": [0, 0.4]}, "de": {"range": [-0.4, 0.4], "control": true}},
    "outputs": {"Cm": "s(alpha) + de"}}'

samples=$(LC_ALL=C awk 'BEGIN {
    for (row = 0; row < 300; row++) {
        alpha = 0.2 + 0.2 * sin(0.13 * row); de = 0.3 * sin(0.71 * row); comma = row ? "," : ""
        x = x comma "[" alpha "," de "]"; y = y comma "[" (-0.8 * alpha - 0.5 * de) "]"
    }
    print "{\"x\": [" x "], \"y\": [" y "]}" }')
call "$model/samples?wait=true" -d "$samples"

call "$model/jacobian?alpha=0.1&de=0"
