package preview

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/snconnect/snconnect/internal/userfile"
)

const maxGivenBytes = 16 << 20

// ReadBodies takes a message from each line that is not blank. A JSON object or list may also span lines.
func ReadBodies(from io.Reader) (bodies [][]byte, err error) {
	data, err := io.ReadAll(io.LimitReader(from, maxGivenBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxGivenBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; give only the first messages", maxGivenBytes>>20)
	}
	text, err := userfile.Text(data)
	if err != nil {
		return nil, err
	}
	for rest := []byte(strings.TrimSpace(text)); len(rest) > 0; rest = bytes.TrimSpace(rest) {
		if len(bodies) == MaxRead {
			return nil, fmt.Errorf("it holds more than %d messages; give only the first ones", MaxRead)
		}
		var body []byte
		body, rest = cutBody(rest)
		bodies = append(bodies, body)
	}
	if len(bodies) == 0 {
		return nil, errors.New("it holds no message; give one on each line")
	}
	return bodies, nil
}

func cutBody(text []byte) (body, rest []byte) {
	var value json.RawMessage
	end := 0
	if decoder := json.NewDecoder(bytes.NewReader(text)); (text[0] == '{' || text[0] == '[') && decoder.Decode(&value) == nil {
		end = int(decoder.InputOffset())
	}
	tail, rest, _ := bytes.Cut(text[end:], []byte("\n"))
	return bytes.TrimSpace(text[:end+len(tail)]), rest
}
