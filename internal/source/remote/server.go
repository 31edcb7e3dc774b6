package remote

// Server returns the endpoint that serves the bucket of url. It makes no request.
func (o *Opener) Server(url string) (string, error) {
	dir, err := o.destination(url)
	if err != nil {
		return "", err
	}
	return dir.(interface{ Server() string }).Server(), nil
}
