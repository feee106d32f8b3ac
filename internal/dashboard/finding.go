package dashboard

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/powercut/powercut/internal/campaign"
	"github.com/powercut/powercut/internal/report"
)

type findingsPage struct {
	frame
	Findings []finding
	Notice   string
}

func (findingsPage) template() string { return "findings" }

type finding struct {
	*report.Kept
	Picture picture
	// Anchor starts the ids of its elements.
	Anchor string
	// Group is nil outside a campaign.
	Group *campaign.Group
}

// WriteFindings writes the pages of findings as one HTML file, which needs nothing else.
// notice, if not empty, says why there may be more.
func WriteFindings(w io.Writer, notice string, kept ...*report.Kept) error {
	p := findingsPage{frame: frame{Title: report.Plural(len(kept), "finding")}, Notice: notice}
	for i, k := range kept {
		p.Findings = append(p.Findings, finding{k, newPicture(k), fmt.Sprint("finding-", i+1), nil})
	}
	if len(kept) == 1 {
		p.Title = kept[0].Title
	}
	return render(w, p)
}

// Link is the address of one of the folder's files.
func (f finding) Link(file report.File) string {
	return (&url.URL{Path: fmt.Sprintf("/findings/%d/%s", f.Group.ID, file.Name)}).EscapedPath()
}

func (v *visit) finding() (page, error) {
	g, folder, err := v.group()
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	k, err := report.Load(g.Dir)
	if err != nil {
		return nil, damaged(g, err)
	}
	return findingsPage{frame: frame{Title: fmt.Sprintf("#%d %s", g.ID, k.Title), Campaign: filepath.Base(v.dir)},
		Findings: []finding{{k, newPicture(k), "finding", &g}}}, nil
}

// group returns the group that the request names, and its folder if that lies within the campaign's.
func (v *visit) group() (g campaign.Group, folder *os.Root, err error) {
	all := slices.Concat(v.status.Findings, v.status.Known, v.status.Withdrawn)
	i := slices.IndexFunc(all, func(g campaign.Group) bool { return fmt.Sprint(g.ID) == v.PathValue("id") })
	if i < 0 {
		return g, nil, notFound("This campaign has no finding #%s.", v.PathValue("id"))
	}
	g = all[i]
	name, err := filepath.Rel(v.dir, g.Dir)
	if err == nil {
		folder, err = v.root.OpenRoot(name)
	}
	if err != nil {
		return g, nil, damaged(g, fmt.Errorf("its folder is not in the campaign’s: %w", err))
	}
	return g, folder, nil
}

// damaged is the error for a group whose folder cannot be read. It has what the database says of the group.
func damaged(g campaign.Group, err error) error {
	return refusal{http.StatusInternalServerError, fmt.Sprintf("Finding #%d cannot be shown", g.ID),
		fmt.Sprintf("%v.\n\nThe campaign lists it as “%s”, with this workload:\n\n%s", err, g.Title, g.Workload)}
}

// download sends a file as an attachment. A browser must not display it, since a guest chose its content.
func (v *visit) download(w http.ResponseWriter) error {
	g, folder, err := v.group()
	if err != nil {
		return err
	}
	defer folder.Close()
	name := v.PathValue("file")
	info, err := folder.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return notFound("The folder of finding #%d has no file %q.", g.ID, name)
	}
	file, err := folder.Open(name)
	if err != nil {
		return damaged(g, err)
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	http.ServeContent(w, v.Request, name, info.ModTime(), file)
	return nil
}
