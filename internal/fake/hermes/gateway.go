package hermes

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxFrameBytes = 100 << 20

var errBadFrame = errors.New("not a Kafka frame")

// session is one client connection. Like a broker, it handles one request at a time.
type session struct {
	*Hermes
	endpoint *endpoint
	node     int
	backend  net.Conn
	cluster  int // that backend leads to
}

func (h *Hermes) accept(listener net.Listener, e *endpoint, node int) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		h.serving.Go(func() { (&session{Hermes: h, endpoint: e, node: node}).serve(conn) })
	}
}

func (s *session) serve(conn net.Conn) {
	s.mu.Lock()
	s.conns[conn] = s.endpoint
	state, closed := s.states[cmp.Or(s.endpoint.cluster, s.near)-1], s.closed
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		delete(s.conns, conn)
		s.mu.Unlock()
		_ = conn.Close()
		if s.backend != nil {
			_ = s.backend.Close()
		}
	}()
	if closed || state == Down {
		return
	}
	client := tls.Server(conn, s.tls)
	// After a failed handshake, closing with the client's first request unread would reset the connection and lose the alert.
	if state == Silent || client.Handshake() != nil {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	for s.relay(client) == nil {
	}
}

// relay passes on one request and its answer.
func (s *session) relay(client net.Conn) error {
	frame, err := readFrame(client)
	if err != nil {
		return err
	}
	request, err := decodeRequest(frame)
	if err != nil {
		return err
	}
	if s.tooNew(request) {
		return errBadFrame
	}
	if refusal := s.screen(request); refusal != nil {
		return writeResponse(client, frame[8:12], refusal)
	}
	if err := s.forward(frame); err != nil {
		return err
	}
	if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil
	}
	answer, err := readFrame(s.backend)
	if err != nil {
		return err
	}
	switch kmsg.Key(request.Key()) {
	case kmsg.Metadata, kmsg.FindCoordinator, kmsg.Produce:
		response, body := request.ResponseKind(), kbin.Reader{Src: answer[8:]}
		if response.IsFlexible() {
			kmsg.SkipTags(&body)
		}
		if err := response.ReadFrom(body.Src); err != nil {
			return err
		}
		s.rewrite(request, response)
		return writeResponse(client, frame[8:12], response)
	default:
		_, err = client.Write(answer)
		return err
	}
}

func (s *session) forward(frame []byte) (err error) {
	s.mu.Lock()
	cluster := cmp.Or(s.endpoint.cluster, s.near)
	s.mu.Unlock()
	if cluster != s.cluster {
		if s.backend != nil {
			_ = s.backend.Close()
		}
		if s.backend, err = net.Dial("tcp", s.backends[cluster-1][s.node]); err != nil {
			return err
		}
		s.cluster = cluster
	}
	_, err = s.backend.Write(frame)
	return err
}

// readFrame returns a frame with its length in front.
func readFrame(conn net.Conn) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size < 4 || size > maxFrameBytes {
		return nil, errBadFrame
	}
	frame := make([]byte, 4+size)
	copy(frame, length[:])
	_, err := io.ReadFull(conn, frame[4:])
	return frame, err
}

func decodeRequest(frame []byte) (kmsg.Request, error) {
	r := kbin.Reader{Src: frame[4:]}
	request := kmsg.RequestForKey(r.Int16())
	if request == nil {
		return nil, errBadFrame
	}
	request.SetVersion(r.Int16())
	r.Int32()          // correlation id
	r.NullableString() // client id
	if request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	return request, cmp.Or(r.Complete(), request.ReadFrom(r.Src))
}

func writeResponse(conn net.Conn, correlationID []byte, response kmsg.Response) error {
	frame := append(make([]byte, 4), correlationID...)
	if response.IsFlexible() {
		frame = append(frame, 0) // no tags
	}
	frame = response.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := conn.Write(frame)
	return err
}
