package dashboard

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

//go:embed assets pages
var files embed.FS

// How often a page is fetched again, in seconds.
const (
	busyRefresh = 1
	idleRefresh = 5
)

// page is what the template "page" shows. At most one of its views is set.
type page struct {
	Title   string
	Refresh int
	Outage  string // why the cluster does not answer as it should
	status  int    // zero for 200

	Overview *overview
	Jobs     *jobList
	Job      *jobView
	Logs     *logsView
	Error    *wire.Error
}

func refreshFor(busy bool) int {
	if busy {
		return busyRefresh
	}
	return idleRefresh
}

func errorPage(err error) page {
	cause := wire.AsError(err)
	p := page{Title: "Error", Error: cause, status: http.StatusBadGateway}
	switch cause.Code {
	case wire.Unavailable:
		return page{Title: "Waiting", Refresh: busyRefresh, Outage: cause.Message, status: http.StatusServiceUnavailable}
	case wire.NotFound:
		p.Title, p.status = "Not found", http.StatusNotFound
	case wire.Invalid, wire.Misused:
		p.status = http.StatusBadRequest
	}
	return p
}

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": words.Printable, "lines": func(text string) string { return words.Indented("", text) },
		"size": words.Size, "duration": words.Duration, "percent": words.Percent, "plural": words.Plural, "join": strings.Join,
		"comma": humanize.Comma, "count": func(n int) string { return humanize.Comma(int64(n)) },
		"clock": func(t time.Time) string { return t.Local().Format("Jan 2 15:04:05") },
		"used":  func(s wire.Space) int64 { return s.Total - s.Free },
		"state": stateOf, "logs": logsLink,
	}).ParseFS(files, "pages/*.html"))
}

func (s *Server) render(w http.ResponseWriter, p page) {
	var body bytes.Buffer
	if err := s.templates.ExecuteTemplate(&body, "page", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = body.WriteTo(w) // the browser has gone
}

func stateOf(job wire.JobStatus) string {
	if job.Settings.Paused && !job.State.Ended() {
		return "paused"
	}
	return string(job.State)
}

// logsLink gives the address of what a task's attempts printed. A stage's own ID names its tasks.
func logsLink(stage wire.JobID, task wire.TaskID) string {
	return "/jobs/" + stage.String() + "/logs?task=" + url.QueryEscape(task.String())
}

// share is a part of a chart's width or height. Charts are laid out in these, so that they fit any screen and their text keeps its size.
type share float64

func (s share) String() string { return strconv.FormatFloat(100*float64(s), 'f', 2, 64) + "%" }
