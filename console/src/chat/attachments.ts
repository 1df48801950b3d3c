// Keeps the files of unsent messages in IndexedDB, so that they outlast a reload.

interface Stored {
  file: File;
  time: number;
}

/** A tab that is closed cannot remove its files, so they expire. */
const lifetime = 7 * 24 * 3600_000;

let database: Promise<IDBDatabase> | undefined;

function open(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(`berth drafts ${location.pathname}`);
    opening.onupgradeneeded = () => opening.result.createObjectStore("files").createIndex("time", "time");
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error!);
  });
}

/** Makes one request, and resolves once it has been committed. */
async function transact<T>(ask: (files: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  const transaction = (await (database ??= open())).transaction("files", "readwrite");
  const request = ask(transaction.objectStore("files"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error!);
  });
}

const ignore = (): undefined => undefined;

/** Rejects if the browser has no room for the file, or allows no storage. */
export async function storeFile(id: string, file: File): Promise<void> {
  await transact((files) => files.put({ file, time: Date.now() } satisfies Stored, id));
}

export async function loadFile(id: string): Promise<File | undefined> {
  return (await transact((files) => files.get(id) as IDBRequest<Stored | undefined>).catch(ignore))?.file;
}

export const forgetFile = (id: string): Promise<undefined> => transact((files) => files.delete(id)).catch(ignore);

export const forgetAllFiles = (): Promise<undefined> => transact((files) => files.clear()).catch(ignore);

export async function forgetExpiredFiles(): Promise<void> {
  const expired = IDBKeyRange.upperBound(Date.now() - lifetime);
  const ids = await transact((files) => files.index("time").getAllKeys(expired)).catch(ignore);
  for (const id of ids ?? []) await forgetFile(id as string);
}
