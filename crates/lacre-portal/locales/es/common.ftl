## The frame

skip = Saltar al contenido
sections = Secciones
console = Consola
read-only = Solo lectura
sign-out = Cerrar sesión
times-in-utc = Las horas están en UTC.
environment = Entorno
environment-live = Producción
environment-test = Pruebas
environment-note-live = Eventos y webhooks reales.
environment-note-test = Nada de aquí llega a producción.
language = Idioma
language-en = English
language-es = Español
tab-webhooks = Webhooks
tab-events = Eventos
tab-deliveries = Entregas
tab-failures = Fallos
tab-guide = Guía
tab-settings = Ajustes
tab-overview = Resumen
tab-tenants = Clientes
tab-failing = Con fallos
tab-notices = Avisos
tab-keys = Claves
tab-audit = Auditoría
tab-branding = Marca

## Words of many pages

save = Guardar
cancel = Cancelar
edit = Editar
delete = Eliminar
search = Buscar
clear = Limpiar
any = Cualquiera
see-all = Ver todo
manage = Gestionar
details = Detalles
id = ID
name = Nombre
created = Creación
attempts = Intentos
since = Desde (UTC)
until = Hasta (UTC)
copy = Copiar
copied = Copiado
pages = Páginas
newest = Más recientes
older = Anteriores
go-back = Volver
signed-out-help = Para volver a entrar, abre los ajustes de tus webhooks desde { $platform }.
form-kept-help = Lo que escribiste se conserva. Cuando hayas vuelto a entrar, desde otra pestaña, continúa aquí.
form-kept = Volver al formulario
clash = Otra persona lo ha cambiado a: { $value }
    Guarda de nuevo para sustituirlo por lo tuyo.
clash-emptied = Otra persona lo ha dejado en blanco. Guarda de nuevo para sustituirlo por lo tuyo.
shown-once = Copia este valor ahora y guárdalo en un lugar seguro. No volverá a mostrarse.
secret-saved = Ya lo he guardado
notify-email = Correo para avisos
health = Estado
health-active = Activo
health-failing = Con fallos
health-disabled = Desactivado
health-held = Retenido
health-set-aside = Apartado
health-listener = En escucha
hold-retry_after = El endpoint ha pedido una pausa, con Retry-After.
hold-unavailable = El endpoint parece caído, así que solo recibe unas pocas peticiones por segundo hasta que responda a una.
hold-at_capacity = El endpoint se ralentiza o rechaza peticiones si recibe más a la vez, así que solo se le envía lo que puede atender.
hold-until = Se volverá a intentar { $when }.
time-now = ahora mismo
time-ago = hace { $distance }
time-in = dentro de { $distance }

## Charts

chart-succeeded = Correctos
chart-failed = Fallidos
chart-counts = Correctos: { $succeeded }, fallidos: { $failed }
chart-latency = Tiempo de respuesta (ms)
chart-mean = Media
chart-empty = No hay intentos en este periodo
chart-empty-help = Los éxitos, los fallos y los tiempos de respuesta aparecerán aquí al enviarse eventos. Los envíos de prueba no cuentan.
