package publish

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

// receiptsName is the folder, in a run's, that remembers which messages have gone out.
const receiptsName = ".sent"

// webhook is an address that takes one message for each run.
type webhook struct {
	name, variable string
	body           func(*upload) ([]byte, error)
	// check reads an answer of status 200, for a service that reports its errors that way.
	check   func(answer []byte) error
	address string
}

func webhookDestinations(s *secrets) ([]destination, error) {
	var destinations []destination
	for _, hook := range []webhook{
		{name: "Webhook", variable: "SHAKEDOWN_WEBHOOK_URL", body: plainBody},
		{name: "Slack", variable: "SHAKEDOWN_SLACK_URL", body: slackBody},
		{name: "Feishu", variable: "SHAKEDOWN_FEISHU_URL", body: feishu{s.value("SHAKEDOWN_FEISHU_SECRET")}.body, check: checkFeishu},
	} {
		address, err := s.address(hook.variable)
		if err != nil {
			return nil, err
		}
		if address != nil {
			hook.address = address.String()
			destinations = append(destinations, destination{hook.name, hook.send})
		}
	}
	return destinations, nil
}

func (w webhook) send(ctx context.Context, u *upload) (string, error) {
	// A run that is judged again to another result is news, and gets another key.
	key := fmt.Sprintf("%s-%.4x", u.id, sha256.Sum256([]byte(u.message())))
	receipt := filepath.Join(u.Dir, receiptsName, fmt.Sprintf("%.16x", sha256.Sum256([]byte(key+w.name+w.address))))
	if !u.Again && exists(receipt) {
		return "sent before; --again sends it once more", nil
	}
	if err := u.retry(ctx, w.name, func() error { return w.post(ctx, u, key) }); err != nil {
		return "", err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(receipt), 0o755), os.WriteFile(receipt, nil, 0o644)); err != nil {
		fmt.Fprintf(u.Progress, "%s: another upload will send it again: %s\n", w.name, safetext.Line(err.Error()))
	}
	return "sent", nil
}

func (w webhook) post(ctx context.Context, u *upload, key string) error {
	body, err := w.body(u)
	if err != nil {
		return backoff.Permanent(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	response, err := strictClient{}.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || w.check == nil {
		return err
	}
	return w.check(answer)
}

func plainBody(u *upload) ([]byte, error) {
	return json.Marshal(struct {
		ID       string          `json:"id"`
		ExitCode int             `json:"exitCode"`
		Passed   int             `json:"passed"`
		Failed   int             `json:"failed"`
		Skipped  int             `json:"skipped"`
		Text     string          `json:"text"`
		Link     string          `json:"link,omitempty"`
		Report   *reports.Report `json:"report"`
	}{u.id, u.Report.ExitCode(), u.Summary.Passed, u.Summary.Failed, u.Summary.Skipped, u.message(), u.Link, u.Report})
}

// In Slack and Feishu, text in angle brackets can mention a whole channel.
var (
	slackText  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	feishuText = strings.NewReplacer("<", "‹", ">", "›")
)

func slackBody(u *upload) ([]byte, error) {
	return json.Marshal(map[string]string{"text": slackText.Replace(u.message())})
}

type feishu struct{ secret string }

func (f feishu) body(u *upload) ([]byte, error) {
	var message struct {
		Timestamp string `json:"timestamp,omitempty"`
		Sign      string `json:"sign,omitempty"`
		Type      string `json:"msg_type"`
		Content   struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	message.Type, message.Content.Text = "text", feishuText.Replace(u.message())
	if f.secret != "" {
		// Feishu signs an empty text, with the time and the secret as the key.
		message.Timestamp = strconv.FormatInt(time.Now().Unix(), 10)
		message.Sign = base64.StdEncoding.EncodeToString(hmac.New(sha256.New, []byte(message.Timestamp+"\n"+f.secret)).Sum(nil))
	}
	return json.Marshal(message)
}

func checkFeishu(answer []byte) error {
	const rateLimited = 11232
	var result struct {
		Code    int    `json:"code"`
		Message string `json:"msg"`
	}
	if err := json.Unmarshal(answer, &result); err != nil {
		return backoff.Permanent(fmt.Errorf("the answer is not Feishu's: %s", answer))
	}
	err := fmt.Errorf("the server answered code %d: %s", result.Code, result.Message)
	switch result.Code {
	case 0:
		return nil
	case rateLimited:
		return err
	default:
		return backoff.Permanent(err)
	}
}
