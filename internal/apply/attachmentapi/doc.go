// Package attachmentapi moves files through the Attachment API.
//
// A [Target] uploads and deletes them for an apply.Writer. No parameter chooses an attachment's id, so every upload first
// looks among its record's files for one with the same name and content. That settles a lost answer and a replay alike.
//
// A [Downloader] fetches them, and checks each against the size and hash of its [File].
package attachmentapi
