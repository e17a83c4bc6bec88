package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// policy lets a page use the dashboard's own style sheet and script, and nothing else.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard keeps out other users of this machine, and other sites in the user's browser.
type guard struct {
	key        string
	host, port string // in the link
	exposed    bool
}

func (g guard) wrap(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin") // with no-referrer, a form would send no Origin
		header.Set("Cache-Control", "no-store")
		switch {
		case !g.answersTo(r.Host):
			http.Error(w, `The dashboard does not answer to that name. Open the link that "mrnode ui" printed.`, http.StatusMisdirectedRequest)
		case !sameOrigin(r):
			http.Error(w, "The request did not come from a page of the dashboard.", http.StatusForbidden)
		case r.Method == http.MethodGet && g.isKey(r.URL.Query().Get("key")):
			// The key leaves the address bar, so that it is not in what the user copies or shows.
			http.SetCookie(w, &http.Cookie{Name: g.cookie(), Value: g.key, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
			http.Redirect(w, r, "/", http.StatusSeeOther)
		case !g.hasCookie(r):
			http.Error(w, `The dashboard needs its key. Open the link that "mrnode ui" printed; it is new each time that starts.`, http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// answersTo refuses a name that someone else may have pointed at this machine. Any port will do, for the sake of tunnels.
func (g guard) answersTo(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return isLoopback(host) || g.exposed && (err == nil || strings.EqualFold(host, g.host))
}

// sameOrigin takes a request with no Origin only if it changes nothing.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "http://"+r.Host || origin == "" && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

// cookie has the port in its name because cookies do not tell ports apart, and a user may watch two clusters.
func (g guard) cookie() string { return "mrnode-" + g.port }

func (g guard) hasCookie(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookie())
	return err == nil && g.isKey(cookie.Value)
}

func (g guard) isKey(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(g.key)) == 1
}
