package rows

import "io"

// A holdbackWriter buffers small writes, and always holds the last byte back until
// flush. Arrow's readers accept input that ends between two messages as a complete
// stream. This way the output ends inside a message even if the process is killed.
type holdbackWriter struct {
	w    io.Writer
	held []byte
}

func (l *holdbackWriter) Write(p []byte) (int, error) {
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

func (l *holdbackWriter) flush() error {
	_, err := l.w.Write(l.held)
	l.held = l.held[:0]
	return err
}
