package rows

import "io"

// A lagging writer gathers small writes, and always holds a byte back. Arrow's
// readers take an end between two messages for the end of the stream, and this
// way not even a kill leaves one.
type lagging struct {
	w    io.Writer
	held []byte
}

func (l *lagging) Write(p []byte) (int, error) {
	const worthAWrite = 64 << 10
	if len(p) >= worthAWrite { // so it lies inside a message's header or body
		if err := l.flush(); err != nil {
			return 0, err
		}
		_, err := l.w.Write(p[:len(p)-1])
		l.held = append(l.held, p[len(p)-1])
		return len(p), err
	}
	l.held = append(l.held, p...)
	if len(l.held) < worthAWrite {
		return len(p), nil
	}
	last := len(l.held) - 1
	_, err := l.w.Write(l.held[:last])
	l.held = append(l.held[:0], l.held[last])
	return len(p), err
}

func (l *lagging) flush() error {
	_, err := l.w.Write(l.held)
	l.held = l.held[:0]
	return err
}
