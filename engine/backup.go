package engine

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/streamsql/streamsql/connector/filesystem"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// backup copies the database, with every commit that has returned, while other statements go on.
func (st *statement) backup(node *ast.Backup) error {
	st.release()
	// Only a plain path is checked as it will be used.
	if strings.Contains(node.Folder, ":/") || strings.HasPrefix(node.Folder, "~") || node.Folder == "" {
		return diag.InvalidParameter.Errorf(node.FolderPos, "a backup needs the plain path of a new local folder")
	}
	if err := st.session.admitFile(node.FolderPos, node.Folder); err != nil {
		return err
	}
	own := filesystem.Confinement{Within: st.db.options.Dir}
	if own.Allows(node.Folder) {
		return diag.InvalidParameter.Errorf(node.FolderPos, "a backup cannot be inside the database's own folder")
	}
	err := st.db.store.Backup(st.ctx, node.Folder)
	if errors.Is(err, fs.ErrExist) {
		return diag.InvalidParameter.Errorf(node.FolderPos, "%s is there already", node.Folder).
			WithHint("a backup replaces nothing; name a new folder")
	}
	return err
}
