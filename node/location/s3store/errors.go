package s3store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"mrnode/mr/wire"
)

// Fault is an error of this node's credentials, its network or its disk, which is no fault of the job.
type Fault struct{ error }

func (f Fault) Unwrap() error { return f.error }

func fault(err *wire.Error) error { return Fault{err} }

const checkEndpoint = "Check that the store is up, and that the node was started with the right AWS_ENDPOINT_URL."

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[minio.ErrorResponse](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// explain words the library's failure to do something to a key, and leaves alone an error that is already worded.
func (b bucket) explain(err error, verb, key string) error {
	if _, worded := errors.AsType[*wire.Error](err); worded || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	s := b.store
	refusal, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return s.unreachable(err)
	}
	what := fmt.Sprintf("node %s cannot %s %q", s.node, verb, b.address(key))
	said := s.quote(refusal.Code + ": " + refusal.Message)
	switch {
	case refusal.Code == minio.NoSuchBucket:
		return wire.Errorf(wire.NotFound, "there is no bucket %q at %s", b.name, s.endpoint()).
			Fix("Check its name and the node's AWS_ENDPOINT_URL, or create it.")
	case hasCode(err, "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken"):
		return fault(wire.Errorf(wire.Denied, "%s does not accept the S3 credentials of node %s (%s)", s.endpoint(), s.node, refusal.Code).
			Fix("Start the node again with a valid AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_SESSION_TOKEN if they are temporary."))
	case refusal.Code == "RequestTimeTooSkewed":
		return fault(wire.Errorf(wire.Denied, "%s: its clock is too far from that of %s", what, s.endpoint()).Fix("Set the node's clock."))
	case refusal.Region != "" && (refusal.StatusCode == http.StatusMovedPermanently || hasCode(err, minio.AuthorizationHeaderMalformed, minio.InvalidRegion)):
		region := s.quote(refusal.Region)
		return fault(wire.Errorf(wire.Denied, "%s: the bucket is in region %s", what, region).Fix("Start the node with AWS_REGION=%s.", region))
	case refusal.Code == "InvalidObjectState":
		return wire.Errorf(wire.Invalid, "input %q is archived", b.address(key)).Fix("Restore it, or leave it out.")
	case refusal.StatusCode == http.StatusForbidden || refusal.StatusCode == http.StatusUnauthorized:
		return fault(wire.Errorf(wire.Denied, "%s: %s", what, said).Fix("Check the node's S3 credentials, and what the bucket's policy lets them do."))
	case refusal.StatusCode >= http.StatusInternalServerError || refusal.StatusCode == http.StatusTooManyRequests ||
		hasCode(err, minio.InternalError, "SlowDown", "RequestTimeout", "ConditionalRequestConflict"): // which may come with 200, 400 or 409
		return fault(wire.Errorf(wire.Denied, "%s: %s keeps failing with %s", what, s.endpoint(), said).Fix("Try again once the store is well."))
	}
	return wire.Errorf(wire.Internal, "%s: %s answered %s", what, s.endpoint(), said)
}

// unreachable does not have the code [wire.Unavailable], which would make a client wait for the cluster to mend.
func (s *Store) unreachable(err error) error {
	remedy := checkEndpoint
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		remedy = "If the store has a private certificate authority, start the node with SSL_CERT_FILE naming its certificate."
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	cause := s.quote(err.Error())
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		cause = fmt.Sprintf("no answer in %s", stallPatience*s.patience)
	case errors.Is(err, io.ErrUnexpectedEOF), strings.HasPrefix(cause, "Connection closed by foreign host"):
		cause = "the connection keeps being cut"
	}
	return fault(wire.Errorf(wire.Denied, "node %s cannot reach S3 at %s: %s", s.node, s.endpoint(), cause).Fix("%s", remedy))
}

// quote makes a server's words fit for an error: short, on one line, and without any credential that they echo.
func (s *Store) quote(text string) string {
	const longest = 200
	for _, secret := range []string{s.config.keys.session, s.config.keys.secret, s.config.keys.id} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
