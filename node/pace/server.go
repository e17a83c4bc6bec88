package pace

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Handler puts the requests and replies of next under the cap. It must have read a request before it replies.
func (c *Cap) Handler(next http.Handler) http.Handler {
	if c == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paced := *r
		paced.Body = &requestBody{ReadCloser: r.Body, cap: c, ctx: r.Context(), reply: w, told: time.Now()}
		next.ServeHTTP(c.Reply(r.Context(), w), &paced)
	})
}

// requestBody tells the sender now and then that it is still being read. The sender's own writes show
// nothing of that, since they end in the buffers of the two kernels.
type requestBody struct {
	io.ReadCloser
	cap   *Cap
	ctx   context.Context
	reply http.ResponseWriter
	told  time.Time
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.cap.read(b.ctx, b.ReadCloser, p)
	if n > 0 && time.Since(b.told) > b.cap.patience/2 {
		b.told = time.Now()
		b.reply.WriteHeader(http.StatusProcessing)
	}
	return n, err
}

// Reply puts what is written to w under the cap.
func (c *Cap) Reply(ctx context.Context, w http.ResponseWriter) http.ResponseWriter {
	if c == nil {
		return w
	}
	return reply{w, c, ctx}
}

type reply struct {
	http.ResponseWriter
	cap *Cap
	ctx context.Context
}

func (r reply) Write(p []byte) (int, error) {
	return r.cap.write(r.ctx, func(slice []byte) (int, error) {
		n, err := r.ResponseWriter.Write(slice)
		if err != nil {
			return n, err
		}
		return n, http.NewResponseController(r.ResponseWriter).Flush()
	}, p)
}
